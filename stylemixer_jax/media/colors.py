"""Converts colours that a file names by number (ITU-T H.273) in place of an ICC profile.

Video does so, as do HEIC's and AVIF's nclx box and PNG's cICP chunk. Pillow ignores the numbers, so
they are turned into profiles for LittleCMS.
"""

import functools
import io
import struct
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, UInt
from PIL import Image, ImageCms

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))

# The x and y of red, green and blue. Other primaries are near enough to sRGB's to be shown as them.
P3 = ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))
WIDE_PRIMARIES = {9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)), 11: P3, 12: P3}
D65 = (0.3127, 0.329)

LINEAR, SRGB_TRANSFER, PQ, HLG = 8, 13, 16, 18
# How displays turn levels into light, as ICC's parameters g, a, b, c and d.
Curve = tuple[float, float, float, float, float]
SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
VIDEO_CURVE = (2.4, 1.0, 0.0, 0.0, 0.0)

# The brightness of white paper in HDR, in cd/m² (ITU-R BT.2408).
PAPER_WHITE = 203
# Light above this share of paper white is compressed, so that highlights do not clip.
KNEE = 0.8


def to_standard(
    levels: UInt[np.ndarray, "height width 3"], primaries: int, transfer: int, curve: Curve
) -> Image.Image:
    """8- or 16-bit levels, as a display with sRGB's primaries and this `curve` needs them."""
    picture = Image.fromarray(_tones(transfer, curve, np.iinfo(levels.dtype).max)[levels])
    if primaries in WIDE_PRIMARIES:
        picture = _gamut(primaries, curve).apply(picture)
        picture.info.clear()  # With the profile, a reader would convert it once more.
    return picture


@functools.cache
def _tones(transfer: int, curve: Curve, white: int) -> UInt[np.ndarray, " levels"]:
    levels = np.linspace(0, 1, white + 1)
    if transfer in (LINEAR, PQ, HLG):
        light = levels if transfer == LINEAR else _compressed(_nits(levels, transfer) / PAPER_WHITE)
        g, a, b, c, d = curve
        levels = np.interp(light, np.where(levels < d, c * levels, (a * levels + b) ** g), levels)
    return np.rint(255 * levels).astype(np.uint8)


def _nits(levels: Float[np.ndarray, " levels"], transfer: int) -> Float[np.ndarray, " levels"]:
    """The two curves of ITU-R BT.2100, with HLG's gamma at 1,000 cd/m² applied to each channel."""
    if transfer == PQ:
        root = levels ** (32 / 2523)
        return 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** 6.2774
    bright = (np.exp((levels - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(levels <= 0.5, levels**2 / 3, bright) ** 1.2


def _compressed(light: Float[np.ndarray, " levels"]) -> Float[np.ndarray, " levels"]:
    excess = (light - KNEE).clip(0)
    return light - excess + excess / (1 + excess / (1 - KNEE))


@functools.cache
def _gamut(primaries: int, curve: Curve) -> ImageCms.ImageCmsTransform:
    *colors, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*WIDE_PRIMARIES[primaries], D65))
    to_xyz = np.transpose(colors) * np.linalg.solve(np.transpose(colors), white)
    # Profiles give colours as they look under D50.
    assert SRGB.profile.chromatic_adaptation
    adapted = SRGB.profile.chromatic_adaptation[0] @ to_xyz
    colorants = dict(zip((b"rXYZ", b"gXYZ", b"bXYZ"), adapted.T, strict=True))
    # The three channels share one curve.
    source, target = _srgb_but({b"rTRC": curve} | colorants), _srgb_but({b"rTRC": curve})
    return ImageCms.buildTransform(source, target, "RGB", "RGB")


def _srgb_but(changes: dict[bytes, Iterable[float]]) -> ImageCms.ImageCmsProfile:
    """sRGB's profile with other numbers at the end of some tags. Pillow cannot make one afresh."""
    profile = bytearray(SRGB.tobytes())
    for tag, numbers in changes.items():
        start, length = struct.unpack_from(">II", profile, profile.index(tag) + 4)
        fixed = np.rint(2**16 * np.array(numbers)).astype(">i4").tobytes()
        profile[start + length - len(fixed) : start + length] = fixed
    return ImageCms.ImageCmsProfile(io.BytesIO(profile))

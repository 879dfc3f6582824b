"""Reads a mask: how much of each pixel a picture marks, however it was drawn and saved."""

import functools
import os

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageChops

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import PictureLike, opened, read_picture, upright

# Greys that are all darker than this share of white are class numbers, and not strengths.
DARKEST_STRENGTH = 0.2
# Lossy formats leave greys tinted by up to this.
GREY_TOLERANCE = 4
# With more levels than this, a drawing has soft edges and not just flat colours.
FLAT_LEVELS = 8


def coverage(source: PictureLike) -> Image.Image:
    """Black or clear marks nothing, white or any colour marks in full, and grey in part."""
    if (numbers := stored_numbers(source)) is not None:
        return _from_greys(numbers > 0 if is_signed_array(source) else numbers)
    picture = read_picture(source)
    weakest, ink = (
        functools.reduce(pick, picture.split()[:3])
        for pick in (ImageChops.darker, ImageChops.lighter)
    )
    if picture.mode == "RGBA":
        return _from_layer(ink, picture.getchannel("A"))
    if np.asarray(ImageChops.subtract(ink, weakest)).max() <= GREY_TOLERANCE:
        return ink
    counts = np.array(ink.histogram())
    levels = np.flatnonzero(counts)
    if picture.getcolors(1):
        return Image.new("L", picture.size, "white")
    if (ground := levels[0]) > levels[-1] / 4:
        raise StyleMixerError(
            f"{name_of(source)}: it is not clear which colour marks the area; draw it on black, or"
            " on a transparent layer"
        )
    # Under soft edges and a JPEG's noise, the colour's own level is the commonest light one.
    light = levels[levels > levels[-1] / 2][::-1]
    full = levels[1] if len(levels) <= FLAT_LEVELS else light[counts[light].argmax()]
    return ink.point(np.rint(np.interp(range(256), (ground, full), (0, 255))).tolist())


def stored_numbers(source: PictureLike) -> Int[np.ndarray, "height width"] | None:
    """The values in an opaque grey picture or an array of integers, at their own depth."""
    if isinstance(source, str | os.PathLike | Image.Image):
        with opened(source) as stored:
            image = upright(stored)
            is_plain = image.mode.startswith(("I", "F")) and not image.has_transparency_data
            values = np.asarray(image if is_plain else image.convert("RGBA"))
    else:
        values = np.asarray(source)
    if values.ndim == 3 and values.shape[2] in (1, 3, 4):
        is_grey = (values[..., :3] == values[..., :1]).all() and (values[..., 3:] == 255).all()
        values = values[..., 0] if is_grey else values
    return values if values.ndim == 2 and values.size and values.dtype.kind in "iu" else None


def is_signed_array(source: PictureLike) -> bool:
    dtype = getattr(source, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind == "i"


def name_of(source: PictureLike | None) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "mask"


def _from_greys(levels: Int[np.ndarray, "height width"]) -> Image.Image:
    white = 65535 if levels.itemsize == 2 or levels.max() > 255 else 255
    if levels.max() <= 1 or (levels.min() == 0 and levels.max() < DARKEST_STRENGTH * white):
        return Image.fromarray(levels > 0).convert("L")
    return Image.fromarray((levels // (white // 255)).clip(0, 255).astype(np.uint8))


def _from_layer(ink: Image.Image, alpha: Image.Image) -> Image.Image:
    """A scribble on a clear layer, or a cut-out, marks what it shows, whatever its colour."""
    shown = ink.histogram(alpha)
    is_black_and_white = shown[0] and shown[255] and shown[0] + shown[255] > 0.9 * sum(shown)
    return ImageChops.multiply(ink, alpha) if is_black_and_white else alpha

"""The one reader for photos, paintings, masks and training data.

Whatever goes in, an upright 8-bit sRGB picture comes out: RGBA if it has transparency, else RGB.
"""

import contextlib
import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pillow_heif
from jax.typing import ArrayLike
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from stylemixer_jax.errors import StyleMixerError, first_line
from stylemixer_jax.media.colors import SRGB, SRGB_CURVE, to_standard

type PictureLike = str | os.PathLike[str] | Image.Image | ArrayLike

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif",
    ".tif", ".tiff", ".gif", ".bmp",
})  # fmt: skip
MAX_PIXELS = 250_000_000
# What undoes each of EXIF's orientations.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM, 5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE, 8: Image.Transpose.ROTATE_90,
}  # fmt: skip
# Pillow does not report these, so they are looked for at the start of the file.
COLOR_TAGS = {"PNG": rb"\0\0\0\x04cICP(.)(.)", "AVIF": rb"colrnclx\0(.)\0(.)"}
HEADER_BYTES = 2**18

pillow_heif.register_heif_opener()


def read_picture(source: PictureLike, short_side: int | None = None) -> Image.Image:
    """A path, a PIL image or an array. `short_side` lets a larger JPEG decode at reduced scale."""
    with opened(source) as image:
        # Reducing would change a PIL image that is the caller's.
        return standardize(image, None if image is source else short_side)


def decode(file: Path | IO[bytes], name: str, short_side: int | None = None) -> Image.Image:
    with _blaming(name), Image.open(file, formats=FORMATS) as image:
        return standardize(image, short_side)


@contextlib.contextmanager
def opened(source: PictureLike) -> Iterator[Image.Image]:
    """The picture as it is stored. What goes wrong in the block is put down to it."""
    if isinstance(source, str | os.PathLike):
        with _blaming(str(source)), Image.open(Path(source), formats=FORMATS) as image:
            yield image
    else:
        given = source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
        with _blaming("cannot read the picture"):
            yield given


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise StyleMixerError(
            f"{name}: not a picture (the formats are {', '.join(FORMATS)})"
        ) from error
    except Exception as error:  # Pillow's plugins raise errors of many kinds on damaged files.
        cause = getattr(error, "strerror", None) or first_line(error)
        raise StyleMixerError(f"{name}: {cause}") from error


def upright(image: Image.Image) -> Image.Image:
    """A copy. `ImageOps.exif_transpose` would write the EXIF anew, and fail on a mistyped tag."""
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise ValueError(
            f"{image.width}×{image.height} pixels is outside the limit of 1 pixel"
            f" to {MAX_PIXELS // 10**6} megapixels"
        )
    image.load()  # This turns a TIFF, and takes its tag away.
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image.copy() if turn is None else image.transpose(turn)


def standardize(image: Image.Image, short_side: int | None = None) -> Image.Image:
    if short_side:
        scale = short_side / min(image.size)
        image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    profile, numbers = image.info.get("icc_profile"), _color_numbers(image)
    image = upright(image)
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        is_grey = image.mode in ("1", "L", "LA", "La")
        image = image.convert("LA" if is_grey else "RGBA")
        alpha, image = image.getchannel("A"), image.convert("L" if is_grey else "RGB")
    if numbers:
        image = to_standard(np.asarray(image.convert("RGB")), *numbers, SRGB_CURVE)
    else:
        image = _to_srgb(image, profile)
    if alpha is not None and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    image.info = {}
    return image


def _color_numbers(image: Image.Image) -> tuple[int, int] | None:
    """The primaries and transfer curve, where a file gives them and no profile outranks them."""
    if image.info.get("icc_profile") and image.format != "PNG":
        return None
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    if image.format in COLOR_TAGS and (file := getattr(image, "fp", None)):
        position = file.tell()
        file.seek(0)
        found = re.search(COLOR_TAGS[image.format], file.read(HEADER_BYTES), re.DOTALL)
        file.seek(position)
        return found and (ord(found[1]), ord(found[2]))
    return None


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion of deep grey pictures clips where it should scale."""
    values = np.asarray(image)
    # Pillow keeps 8-bit values as they are when it converts them to "I" or "F".
    whites = {"F": (1, 255), "I": (255, 65535)}.get(image.mode, (65535,))
    grey = Image.fromarray(
        _quantize(values, whites[0] if values.max() <= whites[0] else whites[-1])
    )
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if profile:
        try:
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), SRGB, outputMode="RGB"
            )
        except ImageCms.PyCMSError:
            converted = None  # The profile is damaged, or is for another mode than the picture's.
        image = converted or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise StyleMixerError(
            f"an array picture is height × width, with 1, 3 or 4 channels last, not {array.shape}"
        )
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    if np.issubdtype(array.dtype, np.integer) or not np.can_cast(array.dtype, np.float64):
        raise StyleMixerError(f"an array picture is uint8, or float in [0, 1], not {array.dtype}")
    return Image.fromarray(_quantize(array, 1))


def _quantize(values: np.ndarray, white: int) -> np.ndarray:
    scaled = np.rint(values.astype(np.float32) * (255 / white))
    if not 0 <= scaled.min() <= scaled.max() <= 255:
        raise StyleMixerError(
            f"{values.dtype} pixels must lie in [0, {white}], and these run from"
            f" {values.min():g} to {values.max():g}"
        )
    return scaled.astype(np.uint8)

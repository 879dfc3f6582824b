"""The one reader for photos, paintings, masks and training data.

Whatever goes in, an upright 8-bit sRGB picture comes out: RGBA if it has transparency, else RGB.
"""

import io
import math
import os
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pillow_heif
from jax.typing import ArrayLike
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from stylemixer_jax.errors import StyleMixerError, first_line

PictureLike: TypeAlias = str | os.PathLike[str] | Image.Image | ArrayLike

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif",
    ".tif", ".tiff", ".gif", ".bmp",
})  # fmt: skip
MAX_PIXELS = 250_000_000
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))

pillow_heif.register_heif_opener()


def read_picture(source: PictureLike, short_side: int | None = None) -> Image.Image:
    """A path, a PIL image or an array. `short_side` lets a larger JPEG decode at reduced scale."""
    if isinstance(source, str | os.PathLike):
        return decode(Path(source), str(source), short_side)
    image = source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
    try:
        return _standardize(image)
    except (OSError, ValueError) as error:
        raise StyleMixerError(f"cannot read the picture: {first_line(error)}") from error


def decode(file: Path | IO[bytes], name: str, short_side: int | None = None) -> Image.Image:
    try:
        with Image.open(file, formats=FORMATS) as image:
            if short_side:
                scale = short_side / min(image.size)
                image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
            return _standardize(image)
    except UnidentifiedImageError as error:
        raise StyleMixerError(
            f"{name}: not a picture (the formats are {', '.join(FORMATS)})"
        ) from error
    except Exception as error:  # Pillow's plugins raise errors of many kinds on damaged files.
        cause = getattr(error, "strerror", None) or first_line(error)
        raise StyleMixerError(f"{name}: {cause}") from error


def _standardize(image: Image.Image) -> Image.Image:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise ValueError(
            f"{image.width}×{image.height} pixels is outside the limit of 1 pixel"
            f" to {MAX_PIXELS // 10**6} megapixels"
        )
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        is_grey = image.mode in ("1", "L", "LA", "La")
        image = image.convert("LA" if is_grey else "RGBA")
        alpha, image = image.getchannel("A"), image.convert("L" if is_grey else "RGB")
    image = _to_srgb(image, profile)
    if alpha is not None and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    image.info = {}
    return image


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

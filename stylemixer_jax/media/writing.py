"""Writes pictures atomically, tagged sRGB, with none of the source's metadata."""

import logging
import math
import os
from pathlib import Path
from typing import Any

from PIL import Image

from stylemixer_jax.errors import StyleMixerError, first_line
from stylemixer_jax.media.colors import SRGB
from stylemixer_jax.media.reading import SUFFIXES
from stylemixer_jax.storage import replacing

QUALITY: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 90},
    "HEIF": {"quality": 90},
    # Brushwork hardly compresses, and the default level takes three times as long.
    "PNG": {"compress_level": 2},
}
OPAQUE_FORMATS = ("JPEG", "BMP")
LONGEST_SIDES = {"WEBP": 16383, "HEIF": 16384, "AVIF": 32768, "JPEG": 65500, "GIF": 65535}
# HEVC's blocks in a long picture are 32 pixels or more.
HEIF_BLOCK, LONGEST_THIN_HEIF = 32, 4096

log = logging.getLogger(__name__)


def picture_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise StyleMixerError(f"{path}: the name must end in {', '.join(sorted(SUFFIXES))}")
    return Image.registered_extensions()[suffix]


def check_size(size: tuple[int, int], path: str | os.PathLike[str]) -> None:
    kind = picture_format(path)
    is_thin = kind == "HEIF" and min(size) < HEIF_BLOCK
    if max(size) > (limit := LONGEST_THIN_HEIF if is_thin else LONGEST_SIDES.get(kind, math.inf)):
        raise StyleMixerError(
            f"{path}: {size[0]}×{size[1]} is too large for {kind}, whose longer side stops at"
            f" {limit} here; save it as PNG"
        )


def write_picture(picture: Image.Image, path: str | os.PathLike[str], **options: Any) -> None:
    """`options` are Pillow's."""
    check_size(picture.size, path)
    kind, options = picture_format(path), {"icc_profile": SRGB.tobytes(), **options}
    if kind in OPAQUE_FORMATS and picture.mode == "RGBA":
        log.warning("%s: %s has no transparency, so the picture is saved on white", path, kind)
        picture = on_white(picture)
    try:
        with replacing(Path(path)) as draft:
            picture.save(draft, kind, **QUALITY.get(kind, {}), **options)
    except (OSError, RuntimeError, ValueError) as error:
        raise StyleMixerError(f"{path}: cannot be written ({first_line(error)})") from error


def on_white(picture: Image.Image) -> Image.Image:
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert("RGB")

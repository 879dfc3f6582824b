"""Reads the `mask` argument: a mask for each style or one assignment map, then an area to keep."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageChops, ImageOps

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.maps import AUTOMATIC, UNTOUCHED, read_map
from stylemixer_jax.media.reading import PictureLike, read_picture
from stylemixer_jax.pipeline.sizes import framed
from stylemixer_jax.pipeline.stages.assign import union
from stylemixer_jax.planes import Size

MaskLike: TypeAlias = PictureLike | Sequence[PictureLike | None]


class Masks(NamedTuple):
    """Grey pictures of any size, white where they apply."""

    painted: list[Image.Image]
    untouched: Image.Image | None

    def fitted(self, size: Size, crop: bool) -> "Masks":
        """For an upright photo of `size`, which is perhaps cropped."""
        untouched = self.untouched and framed(self.untouched, 0, crop)
        return Masks([framed(area, 0, crop) for area in self.painted], untouched)


def read_masks(mask: MaskLike | Masks | None, keep: PictureLike | None, count: int) -> Masks | None:
    if isinstance(mask, Masks) or (mask is None and keep is None):
        return mask
    mask = [None] * count if mask is None else mask
    sources: list[Any] = list(mask) if isinstance(mask, list | tuple) else [mask]
    indices = _indices(sources[0], count, len(sources)) if 1 <= len(sources) <= 2 else None
    if indices is not None:
        painted = [Image.fromarray(indices == style).convert("L") for style in range(count)]
        kept = [Image.fromarray(indices == UNTOUCHED).convert("L"), *map(coverage, sources[1:])]
    elif len(sources) in (count, count + 1):
        painted = [coverage(source) for source in sources[:count]]
        kept = [coverage(source) for source in sources[count:]]
        if count == 1 and sources[0] is not None:
            # There is no other style to give the rest to.
            kept.append(ImageOps.invert(painted[0]))
    else:
        raise StyleMixerError(
            f"mask: {len(sources)} given for {count} paintings. Give one each, or an assignment map"
            " in those paintings' colours, and then perhaps one for the area to leave untouched"
        )

    areas = [area for area in (*kept, coverage(keep)) if area.getbbox()]
    return Masks(painted, functools.reduce(union, areas, None))


def _indices(
    source: PictureLike | None, count: int, given: int
) -> Int[np.ndarray, "height width"] | None:
    """The source's style indices, if it is an assignment map and not a mask."""
    if source is None:
        return None
    if isinstance(source, np.ndarray) and source.dtype.kind == "i" and source.ndim == 2:
        if given > 1 and given == count and 0 <= source.min() <= source.max() <= 1:
            return None
        if not AUTOMATIC <= source.min() <= source.max() < count:
            raise StyleMixerError(f"mask: the indices of a map run from -2 to {count - 1}")
        return source
    picture = read_picture(source)
    if given == 1 < count:
        grey = np.asarray(picture.convert("L"))
        if grey.max() < count:  # The indices themselves, saved without their palette.
            return grey
    return read_map(picture, count)


def coverage(source: PictureLike | None) -> Image.Image:
    if source is None:
        return Image.new("L", (1, 1))
    if isinstance(source, np.ndarray) and source.dtype.kind == "i":
        source = source > 0
    picture = read_picture(source)
    brightness = functools.reduce(ImageChops.lighter, picture.split()[:3])
    if picture.mode == "RGBA":
        # A scribble on a clear layer, or a cut-out, covers what it shows, whatever its colour.
        alpha = picture.getchannel("A")
        shown = brightness.histogram(alpha)
        is_black_and_white = shown[0] and shown[255] and shown[0] + shown[255] > 0.9 * sum(shown)
        return ImageChops.multiply(brightness, alpha) if is_black_and_white else alpha
    # Segmentation tools save 0 and 1 for black and white.
    return brightness.point(lambda x: 255 * x) if brightness.getextrema()[1] == 1 else brightness

"""Reads `mask`, which is a mask for each painting or one map for all of them, and `keep`."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.maps import UNTOUCHED, indices_by_color, is_marked_as_map, read_map
from stylemixer_jax.media.masks import coverage, name_of
from stylemixer_jax.media.reading import PictureLike, read_picture
from stylemixer_jax.pipeline.stages.assign import union
from stylemixer_jax.planes import Size

type MaskLike = PictureLike | Sequence[PictureLike | None]

# Two shapes are the same if the logarithms of their proportions differ by less.
SAME_SHAPE = 0.03


class Masks(NamedTuple):
    """Grey pictures of any size, white where they apply."""

    painted: list[Image.Image]
    untouched: Image.Image | None
    # The name and size of each picture that these were read from.
    sources: Sequence[tuple[str, Size]] = ()

    def fitted(self, size: Size, crop: bool) -> "Masks":
        """For an upright photo of `size`, which is perhaps cropped."""
        for name, own in self.sources:
            check_not_sideways(name, own, size)
        if not crop:
            return self
        untouched = self.untouched and _cropped(self.untouched, size)
        return Masks([_cropped(area, size) for area in self.painted], untouched)


def read_masks(mask: MaskLike | Masks | None, keep: PictureLike | None, count: int) -> Masks | None:
    """One picture for several paintings is a map. A picture more than is needed is to be kept."""
    if isinstance(mask, Masks) or (mask is None and keep is None):
        return mask
    mask = [None] * count if mask is None else mask
    given: list[Any] = list(mask) if isinstance(mask, list | tuple) else [mask]
    sources = []

    def area(source: PictureLike | None) -> Image.Image:
        found = Image.new("L", (1, 1)) if source is None else coverage(source)
        sources.append((name_of(source), found.size))
        return found

    if _starts_with_map(given, count):
        indices = read_map(given[0], count)
        sources.append((name_of(given[0]), indices.shape[::-1]))
        *painted, untouched = (_area(indices == x) for x in (*range(count), UNTOUCHED))
        kept = [untouched, *map(area, given[1:])]
    elif len(given) in (count, count + 1):
        painted, kept = list(map(area, given[:count])), list(map(area, given[count:]))
        if count == 1 and given[0] is not None:
            if not painted[0].getbbox():
                raise StyleMixerError(f"{name_of(given[0])}: the mask marks nothing to paint")
            # There is no other painting to give the rest to.
            kept.append(ImageOps.invert(painted[0]))
    else:
        raise StyleMixerError(
            f"mask: {len(given)} given for {count} paintings; give one each, or one map for all"
        )
    kept = [x for x in (*kept, area(keep)) if x.getbbox()]
    return Masks(painted, functools.reduce(union, kept, None), sources)


def check_not_sideways(name: str, size: Size, picture: Size) -> None:
    """Programs that ignore a photo's EXIF make masks that lie on their side."""
    own, wanted = (math.log(width / height) for width, height in (size, picture))
    if abs(own + wanted) < SAME_SHAPE < abs(wanted):
        raise StyleMixerError(
            f"{name}: the mask is sideways, at {size[0]}×{size[1]} for a picture that is"
            f" {picture[0]}×{picture[1]} when upright; rotate it"
        )


def _starts_with_map(given: Sequence[PictureLike | None], count: int) -> bool:
    if len(given) not in (1, 2) or given[0] is None:
        return False
    if len(given) < count or is_marked_as_map(given[0]):
        return True
    if len(given) == count == 2 and not isinstance(given[0], np.ndarray):
        indices = indices_by_color(read_picture(given[0]), count)
        if indices is not None and (indices == 0).any() and (indices == 1).any():
            raise StyleMixerError(
                f"{name_of(given[0])}: this could be the first painting's mask or a map for both;"
                " draw a mask in one colour, or give a map alone and the other file to --keep"
            )
    return False


def _area(marked: np.ndarray) -> Image.Image:
    """A map for many paintings uses few of them, and an empty area needs no pixels."""
    return Image.fromarray(marked if marked.any() else marked[:1, :1]).convert("L")


def _cropped(area: Image.Image, photo: Size) -> Image.Image:
    """The part over the photo's central square. A square mask is of that part already."""
    if area.width == area.height:
        return area
    start = (np.array(photo) - min(photo)) // 2
    box = np.array([start, start + min(photo)]) * area.size / photo
    return area.resize((min(area.size),) * 2, Image.Resampling.NEAREST, tuple(box.ravel()))

"""Assignment maps: a style index for each pixel, as a picture that people can view and edit."""

import colorsys
import functools
import os

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageChops

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.masks import is_signed_array, name_of, stored_numbers
from stylemixer_jax.media.reading import PictureLike, opened, read_picture, upright

UNTOUCHED, AUTOMATIC = -1, -2
# A colour that was picked by eye may be this far out in each channel.
COLOR_TOLERANCE = 64

# One saturated colour for each index, the first ones far apart. The last two entries, which
# negative indices wrap round to, are white for AUTOMATIC and black for UNTOUCHED.
FIRST_COLORS = [
    (230, 40, 40), (30, 110, 230), (250, 210, 20), (30, 170, 70),
    (160, 50, 200), (250, 130, 20), (40, 210, 220), (250, 110, 190),
]  # fmt: skip
PALETTE = np.array(
    FIRST_COLORS
    + [
        [round(255 * x) for x in colorsys.hsv_to_rgb(i * 0.382 % 1, 1, 0.45 + 0.1 * (i % 4))]
        for i in range(254 - len(FIRST_COLORS))
    ]
    + [(255, 255, 255), (0, 0, 0)],
    np.uint8,
)


def map_picture(indices: Int[np.ndarray, "height width"]) -> Image.Image:
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(PALETTE.tobytes())
    return picture


def read_map(source: PictureLike, count: int) -> Int[np.ndarray, "height width"]:
    """The indices of a map for `count` paintings, which gives them as numbers or as colours."""
    numbers = stored_numbers(source) if (saved := _saved_indices(source)) is None else saved
    if numbers is None:
        indices = indices_by_color(read_picture(source), count)
        if indices is not None and indices.max() >= 0:
            return indices
        with opened(source) as image:  # Segmentation tools save numbers with a palette.
            numbers = np.asarray(upright(image)) if image.mode == "P" else None
    if numbers is None or not AUTOMATIC <= numbers.min() <= numbers.max() < count:
        found = "" if numbers is None else f", and not from {numbers.min()} to {numbers.max()}"
        raise StyleMixerError(
            f"{name_of(source)}: give a mask for each of the {count} paintings, or one map in the"
            f" colours that --assignment gives them or numbered from 0 to {count - 1}{found}"
        )
    return numbers


def is_marked_as_map(source: PictureLike) -> bool:
    """By the palette that `map_picture` gave it, or by negative numbers, which no mask has."""
    if is_signed_array(source):
        return bool((np.asarray(source) < 0).any())
    return _saved_indices(source) is not None


def indices_by_color(picture: Image.Image, count: int) -> Int[np.ndarray, "height width"] | None:
    """Each pixel takes the nearest of a map's colours, unless the picture is not in them."""
    indices = np.array([*range(count), AUTOMATIC, UNTOUCHED], np.int8)
    palette = Image.new("P", (1, 1))
    palette.putpalette(PALETTE[indices].tobytes())
    colors = picture.convert("RGB")
    if picture.mode == "RGBA":
        colors.paste("white", mask=picture.getchannel("A").point(lambda x: 255 * (x < 128)))
    nearest = colors.quantize(palette=palette, dither=Image.Dither.NONE)
    errors = ImageChops.difference(colors, nearest.convert("RGB")).split()
    error = np.asarray(functools.reduce(ImageChops.lighter, errors))
    found = indices[np.asarray(nearest)]
    if error.any():
        from scipy import ndimage  # It is slow to import.

        # Where JPEG or a soft brush mixes two colours, a third can be the nearest.
        is_inside = ndimage.minimum_filter(found, 3) == ndimage.maximum_filter(found, 3)
        is_inside = ndimage.maximum_filter(is_inside, 3)
        is_near = error < COLOR_TOLERANCE
        if not (is_sure := (error == 0) | (is_inside & is_near)).any() or is_near.mean() < 0.8:
            return None
        rows, columns = ndimage.distance_transform_edt(~is_sure, None, False, return_indices=True)
        found = found[rows, columns]
    return found


def _saved_indices(source: PictureLike) -> Int[np.ndarray, "height width"] | None:
    if not isinstance(source, str | os.PathLike | Image.Image):
        return None
    with opened(source) as image:
        is_saved = image.mode == "P" and image.getpalette() == PALETTE.ravel().tolist()
        if not is_saved or image.has_transparency_data:
            return None
        return np.asarray(upright(image)).view(np.int8)

"""Assignment maps: a style index for each pixel, as a picture that people can view and edit."""

import colorsys

import numpy as np
from jaxtyping import Int
from PIL import Image

UNTOUCHED, AUTOMATIC = -1, -2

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


def read_map(picture: Image.Image, count: int) -> Int[np.ndarray, "height width"] | None:
    """The indices of a map for `count` styles, or None if the picture is not such a map.

    Editors save maps as RGB and soften brush edges, so each pixel takes the nearest colour.
    """
    indices = np.array([*range(count), AUTOMATIC, UNTOUCHED], np.int8)
    palette = Image.new("P", (1, 1))
    palette.putpalette(PALETTE[indices].tobytes())
    colors = picture.convert("RGB")
    found = indices[np.asarray(colors.quantize(palette=palette, dither=Image.Dither.NONE))]
    erased = np.asarray(picture.convert("RGBA").getchannel("A")) < 128
    error = np.abs(np.asarray(colors, np.int16) - PALETTE[found]).max(-1)
    close = (error < 64) & ~erased
    if (close | erased).mean() < 0.9 or not (close & (found >= 0)).any():
        return None
    return np.where(erased, AUTOMATIC, found).astype(np.int8)

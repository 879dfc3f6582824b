"""Assignment maps: a style index for each pixel, as a picture that people can view and edit."""

import colorsys

import numpy as np
from jaxtyping import Int
from PIL import Image

UNTOUCHED, AUTOMATIC = -1, -2
# A sample of this size tells a map from a mask.
SAMPLE_SIDE = 512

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

    def nearest(picture: Image.Image) -> Int[np.ndarray, "height width"]:
        found = picture.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE)
        if picture.mode == "RGBA":
            found.paste(count, mask=picture.getchannel("A").point(lambda x: 255 * (x < 128)))
        return indices[np.asarray(found)]

    sample = picture.resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.NEAREST)
    found, colors = nearest(sample), np.asarray(sample.convert("RGBA"), np.int16)
    close = (np.abs(colors[..., :3] - PALETTE[found]).max(-1) < 64) | (colors[..., 3] < 128)
    return nearest(picture) if close.mean() >= 0.9 and (close & (found >= 0)).any() else None

"""The sizes that pictures are delivered and painted at."""

import math

from PIL import Image

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import MAX_PIXELS
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.planes import Size, rounded_up

# The network's strokes are a fixed number of pixels wide. Painting every larger photo on a
# canvas with this shorter side makes them a fixed share of the picture instead.
CANVAS_SIDE = 512
MAX_CANVAS_PIXELS = 2048 * 2048
# A picture longer than this many times its width is scaled by its area, to stay cheap.
CANVAS_ASPECT, PAINTING_ASPECT = 4, 2


def framed(picture: Image.Image, side: int, crop: bool) -> Image.Image:
    """The picture with `side` as its shorter side, unless that is 0, and perhaps square."""
    if crop:
        short = min(picture.size)
        left, top = ((length - short) // 2 for length in picture.size)
        picture = picture.crop((left, top, left + short, top + short))
    size = _scaled(picture.size, side / min(picture.size)) if side else picture.size
    if math.prod(size) > MAX_PIXELS:
        raise StyleMixerError(f"content_size: {size[0]}×{size[1]} is too large a result")
    return picture if size == picture.size else picture.resize(size, Image.Resampling.LANCZOS)


def reduced(picture: Image.Image, side: int) -> Image.Image:
    """The picture with a shorter side of at most `side`."""
    return framed(picture, min(side, *picture.size), crop=False)


def canvas_size(size: Size, options: Options) -> Size:
    side = min(CANVAS_SIDE, *size) / options.stroke_size
    return _fitted(size, side, CANVAS_ASPECT * (CANVAS_SIDE / options.stroke_size) ** 2)


def painting_size(size: Size, options: Options) -> Size:
    side = options.style_size
    return _fitted(size, side or min(size), PAINTING_ASPECT * side**2 or math.inf)


def border_size(canvas: Size) -> Size:
    """The size at which the borders between regions are found."""
    return rounded_up(_fitted(canvas, min(canvas), CANVAS_ASPECT * CANVAS_SIDE**2))


def marking_size(size: Size) -> Size:
    """The size at which pins and brush strokes are drawn, which is finer than the canvas."""
    return _fitted(size, 2 * CANVAS_SIDE, math.inf)


def token_grid(size: Size, side: int) -> Size:
    """Columns and rows of DINOv2's tokens, about as many as in a `side`×`side` square."""
    size = rounded_up(size)
    return _scaled(size, min(side / math.sqrt(math.prod(size)), 4 * side / max(size)))


def _fitted(size: Size, side: float, max_pixels: float) -> Size:
    max_pixels = min(max_pixels, MAX_CANVAS_PIXELS)
    by_area = math.sqrt(max_pixels / math.prod(size))
    # Some costs grow with length alone, however thin the strip.
    by_length = 4 * math.sqrt(max_pixels) / max(size)
    return _scaled(size, min(side / min(size), by_area, by_length))


def _scaled(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)

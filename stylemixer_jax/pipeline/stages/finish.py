"""Takes the painted canvas to the photo's size, with its colours, transparency and kept area."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageChops, ImageFilter

from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.planes import Pixels, Plane, Size, to_pixels

Box = tuple[int, int, int, int]

# Large pictures are finished in strips of about this many pixels, to bound memory.
STRIP_PIXELS = 2**20


def sharpen(painted: Pixels, canvas: Image.Image, photo: Image.Image, alpha: Plane) -> Image.Image:
    """Enlarges the network's picture, with the detail of `photo` that its `canvas` lacks."""
    small, strength = Image.fromarray(painted), Image.fromarray(to_pixels(255 * alpha))
    if small.size == photo.size:
        return small
    coarse, result = _toned(canvas, strength), Image.new("RGB", photo.size)
    for box in _strips(photo.size):
        strip, before, mask = (
            _stretched_rows(x, box, photo.size) for x in (small, coarse, strength)
        )
        result.paste(_moved(strip, before, _toned(photo.crop(box).convert("RGB"), mask)), box)
    return result


def weaken(painted: Image.Image, photo: Image.Image, alpha: Plane) -> Image.Image:
    if alpha.min() > 0.999:
        return painted
    strength = Image.fromarray(to_pixels(255 * alpha)).resize(photo.size, Image.Resampling.BILINEAR)
    return Image.composite(painted, photo.convert("RGB"), strength)


def finish(
    painted: Image.Image, photo: Image.Image, untouched: Image.Image | None, preserve_color: bool
) -> Image.Image:
    result = painted.copy()
    if preserve_color:
        for box in _strips(photo.size):
            source = photo.crop(box).convert("RGB")
            result.paste(_moved(source, _grey(source), _grey(painted.crop(box))), box)
    if photo.mode == "RGBA":
        result.putalpha(photo.getchannel("A"))
        result.paste(0, mask=photo.getchannel("A").point(lambda alpha: 255 * (alpha == 0)))
    if untouched is not None:
        result.paste(photo, mask=_stretched(untouched, photo.size))
    return result


def style_indices(
    on_canvas: Int[np.ndarray, "rows columns"], untouched: Image.Image | None, size: Size
) -> Int[np.ndarray, "height width"]:
    """The style of each pixel of the result, or `UNTOUCHED`."""
    styles, indices = np.unique(on_canvas), np.zeros(size[::-1], np.int8)
    most = np.zeros(size[::-1], np.uint8)
    for style in styles:
        area = Image.fromarray(on_canvas == style).convert("L")
        if area.size != size:  # Without the blur, the canvas's pixels would show as steps.
            area = area.filter(ImageFilter.BoxBlur(1 / 3)).resize(size, Image.Resampling.BILINEAR)
        indices[np.asarray(area) > most] = style
        most = np.maximum(most, area)
    if untouched is not None:
        indices[np.asarray(_stretched(untouched, size)) > 127] = UNTOUCHED
    return indices


def _strips(size: Size) -> Iterator[Box]:
    width, height = size
    rows = max(STRIP_PIXELS // width, 1)
    return ((0, top, width, min(top + rows, height)) for top in range(0, height, rows))


def _stretched_rows(canvas: Image.Image, box: Box, size: Size) -> Image.Image:
    """The rows in `box` of the canvas at `size`. A sharper filter would ring around edges."""
    _, top, width, bottom = box
    source = (0, top * canvas.height / size[1], canvas.width, bottom * canvas.height / size[1])
    return canvas.resize((width, bottom - top), Image.Resampling.BICUBIC, source)


def _moved(picture: Image.Image, start: Image.Image, end: Image.Image) -> Image.Image:
    """`picture + end - start`, in arithmetic that has no negative numbers."""
    raised = ImageChops.add(picture, ImageChops.subtract(end, start))
    return ImageChops.subtract(raised, ImageChops.subtract(start, end))


def _toned(photo: Image.Image, strength: Image.Image) -> Image.Image:
    """The photo's colour belongs in the result only as far as the photo still shows."""
    return Image.composite(_grey(photo), photo, strength)


def _grey(picture: Image.Image) -> Image.Image:
    return picture.convert("L").convert("RGB")


def _stretched(mask: Image.Image, size: Size) -> Image.Image:
    """Softens the edge of a small mask outwards only, so that all it covers stays covered."""
    methods = (Image.Resampling.NEAREST, Image.Resampling.BILINEAR)
    return ImageChops.lighter(*(mask.resize(size, method) for method in methods))

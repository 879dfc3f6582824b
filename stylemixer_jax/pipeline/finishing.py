"""Takes the painted canvas to the photo's size, with its colours, transparency and kept area."""

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image, ImageChops
from tqdm.auto import trange

from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.pipeline.assigning import Assignment
from stylemixer_jax.pipeline.encoding import Photo
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.resampling import resized
from stylemixer_jax.pipeline.sizes import Size

# Large pictures are finished in strips of about this many pixels, to bound memory.
STRIP_PIXELS = 2**20


def finish(
    photo: Photo,
    painted: UInt8[np.ndarray, "height width 3"],
    untouched: Image.Image | None,
    options: Options,
) -> Image.Image:
    original = photo.picture
    if options.alpha == 0:
        return original.copy()
    canvas = Image.fromarray(painted)

    def toned(picture: Image.Image) -> Image.Image:
        """The photo's colour belongs in the result only as far as the photo still shows."""
        grey = _grey(picture)
        return grey if options.alpha == 1 else Image.blend(picture, grey, options.alpha)

    result = Image.new("RGB", original.size)
    coarse = toned(photo.canvas) if canvas.size != original.size else None
    rows = max(STRIP_PIXELS // original.width, 1)
    for top in trange(0, original.height, rows, desc="Enlarging", delay=1, leave=False):
        box = (0, top, original.width, min(top + rows, original.height))
        source = original.crop(box).convert("RGB")
        strip = _enlarged(canvas, box, original.size)
        if coarse is not None:
            # The detail that was too fine for the canvas sharpens the painting.
            strip = _moved(strip, _enlarged(coarse, box, original.size), toned(source))
        if options.preserve_color:
            strip = _moved(source, _grey(source), _grey(strip))
        result.paste(strip, box)

    if original.mode == "RGBA":
        result.putalpha(original.getchannel("A"))
        result.paste(0, mask=original.getchannel("A").point(lambda alpha: 255 * (alpha == 0)))
    if untouched is not None:
        result.paste(original, mask=_stretched(untouched, original.size))
    return result


def style_indices(assignment: Assignment, size: Size) -> Int[np.ndarray, "height width"]:
    """The style with the most weight in each pixel of the result, or `UNTOUCHED`."""
    indices = np.zeros(size[::-1], np.int8)
    if len(assignment.weights) > 1:
        most = resized(assignment.weights[0], size)
        for style, weight in enumerate(assignment.weights[1:], start=1):
            weight = resized(weight, size)
            indices[weight > most] = style
            most = np.maximum(most, weight)
    if assignment.untouched is not None:
        indices[np.asarray(_stretched(assignment.untouched, size)) > 127] = UNTOUCHED
    return indices


def _enlarged(canvas: Image.Image, box: tuple[int, int, int, int], size: Size) -> Image.Image:
    """The rows in `box` of the canvas at `size`. A sharper filter would ring around edges."""
    _, top, width, bottom = box
    source = (0, top * canvas.height / size[1], canvas.width, bottom * canvas.height / size[1])
    return canvas.resize((width, bottom - top), Image.Resampling.BICUBIC, source)


def _moved(picture: Image.Image, start: Image.Image, end: Image.Image) -> Image.Image:
    """`picture + end - start`, in arithmetic that has no negative numbers."""
    raised = ImageChops.add(picture, ImageChops.subtract(end, start))
    return ImageChops.subtract(raised, ImageChops.subtract(start, end))


def _grey(picture: Image.Image) -> Image.Image:
    return picture.convert("L").convert("RGB")


def _stretched(mask: Image.Image, size: Size) -> Image.Image:
    """Softens the edge of a small mask outwards only, so that all it covers stays covered."""
    methods = (Image.Resampling.NEAREST, Image.Resampling.BILINEAR)
    return ImageChops.lighter(*(mask.resize(size, method) for method in methods))

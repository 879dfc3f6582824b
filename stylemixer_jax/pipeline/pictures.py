"""A photo and a painting, read and sized for the networks."""

import copy
import functools
import io
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import PictureLike, decode, read_picture
from stylemixer_jax.pipeline.kept import Kept
from stylemixer_jax.pipeline.masks import check_not_sideways
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.sizes import canvas_size, framed, painting_size
from stylemixer_jax.planes import Plane, Size


class Prepared:
    """`canvas` is the picture as the networks see it."""

    # The side of a square with as many of DINOv2's tokens as the picture gets.
    token_side: int

    def __init__(self, picture: Image.Image, size: Size) -> None:
        self.canvas, self.opacity = flattened(picture, size)
        self.pixels = np.asarray(self.canvas)
        # Its encodings go with it from one easel to the next.
        self.kept = Kept()


class Photo(Prepared):
    """A photo to pass in place of its file, so that it is encoded only once."""

    token_side = 28

    def __init__(self, source: PictureLike, options: Options) -> None:
        upright = read_picture(source)
        # Masks and pins refer to the photo as it was before any cropping.
        self.upright, self.crop = upright, options.crop
        # This has the result's size.
        self.picture = framed(upright, options.content_size, options.crop)
        super().__init__(self.picture, canvas_size(self.picture.size, options))

    def redrawn(self, options: Options) -> "Photo":
        """For another `stroke_size`. What does not depend on the canvas stays kept."""
        photo = copy.copy(self)
        Prepared.__init__(photo, self.picture, canvas_size(self.picture.size, options))
        photo.kept = self.kept
        return photo


class Style(Prepared):
    """A painting to pass in place of its file, so that it is encoded only once."""

    token_side = 18

    def __init__(
        self,
        name: str,
        read: Callable[[int], Image.Image],
        options: Options,
        mask: Image.Image | None = None,
    ) -> None:
        self.name, self._read, self._options, self._mask = name, read, options, mask
        # Twice the size, so that the last step down is Lanczos's and not the JPEG decoder's.
        picture = self.original(2 * options.style_size)
        if picture.mode == "RGBA" and picture.getbbox() is None:
            fault = "style_mask leaves none of it" if mask else "the painting is wholly transparent"
            raise StyleMixerError(f"{name}: {fault}")
        super().__init__(picture, painting_size(picture.size, options))

    def original(self, short_side: int) -> Image.Image:
        """At its own resolution, or reduced towards `short_side`. Masked parts are transparent."""
        picture = self._read(short_side)
        if self._mask is not None:
            check_not_sideways(self.name, self._mask.size, picture.size)
            picture = picture.convert("RGBA")
            mask = self._mask.resize(picture.size, Image.Resampling.NEAREST)
            picture.putalpha(ImageChops.multiply(picture.getchannel("A"), mask))
        return framed(picture, 0, self._options.crop)

    def masked(self, mask: Image.Image | None) -> "Style":
        """The part of the painting that is white in `mask`."""
        return self if mask is None else Style(self.name, self._read, self._options, mask)


def read_style(source: PictureLike, options: Options) -> Style:
    if not isinstance(source, str | os.PathLike):
        picture = read_picture(source)
        return Style("style", lambda _: picture, options)
    # A print needs all of the painting's pixels, which take far less room as the file has them.
    try:
        stored = Path(source).read_bytes()
    except OSError as error:
        raise StyleMixerError(f"{source}: {error.strerror}") from error
    return Style(str(source), functools.partial(_decoded, stored, str(source)), options)


def flattened(picture: Image.Image, size: Size) -> tuple[Image.Image, Plane]:
    """The picture at `size` in RGB, and how much each pixel counts."""
    if picture.mode == "RGBA":
        # Premultiplying erases the colours that nobody can see, even without a resize.
        picture = picture.convert("RGBa")
    canvas = picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    opacity = np.ones(size[::-1], np.float32)
    if canvas.mode == "RGBa":
        rgba = np.array(canvas.convert("RGBA"))
        if (visible := rgba[..., 3] > 0).any():
            opacity = rgba[..., 3] / np.float32(rgba[..., 3].max())
            # The mean colour draws a fainter outline round the visible part than black would.
            rgba[~visible] = rgba[visible].mean(0)
        canvas = Image.fromarray(rgba[..., :3])
    return canvas, opacity


def _decoded(stored: bytes, name: str, short_side: int) -> Image.Image:
    return decode(io.BytesIO(stored), name, short_side)

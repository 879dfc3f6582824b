"""One visitor's work in progress."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from stylemixer_jax.media.maps import PALETTE, UNTOUCHED, map_picture
from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.masks import Masks
from stylemixer_jax.pipeline.mixer import StyleMixer
from stylemixer_jax.pipeline.options import parse_options
from stylemixer_jax.pipeline.pictures import Style
from stylemixer_jax.pipeline.stages.assign import Assignment
from stylemixer_jax.planes import Pixels, to_pixels


class Visit:
    def __init__(self, mixer: StyleMixer, photo: str) -> None:
        self.path, self._mixer = photo, mixer
        self._easel = Easel(mixer.engine, mixer.encode_photo(photo), [], parse_options({}))

    def update(self, paintings: Sequence[str], alpha: float, clusters: int) -> None:
        easel, known = self._easel, {x.name: x for x in self._easel.styles}
        styles = [known.get(x) or self._mixer.encode_style(x) for x in dict.fromkeys(paintings)]
        is_new = (styles, clusters) != (easel.styles, easel.options.clusters)
        easel.styles, easel.options = styles, parse_options({"alpha": alpha, "clusters": clusters})
        if is_new:
            easel.masks = None
            easel.paint(self, 512)

    def assignment(self, own: Assignment) -> Assignment:
        self._shares, self._choices = own.regions or (np.array([own.weights[0]]), np.zeros(1, int))
        self._choices = self._choices.copy()
        return own

    def paint(self, own: Pixels) -> Pixels:
        return own

    def give(self, x: int, y: int, style: int) -> None:
        """Gives the region at a pixel of the preview to a style, or to `UNTOUCHED`."""
        _, height, width = self._shares.shape
        self._choices[self._shares[:, min(y, height - 1), min(x, width - 1)].argmax()] = style
        *painted, kept = (
            Image.fromarray(to_pixels(255 * self._shares[self._choices == index].sum(0)))
            for index in (*range(len(self._easel.styles)), UNTOUCHED)
        )
        self._easel.masks = Masks(painted, kept)

    def picture(self, full_size: bool) -> Image.Image:
        return self._easel.paint(side=0 if full_size else 512).image

    def regions(self) -> Image.Image:
        """The photo in its styles' colours."""
        colors = map_picture(self._choices[self._shares.argmax(0)]).convert("RGB")
        return Image.blend(self._easel.photo.canvas.convert("L").convert("RGB"), colors, 0.55)

    def framed_styles(self) -> list[Image.Image]:
        styles: Sequence[Style] = self._easel.styles
        return [
            ImageOps.expand(x.canvas, x.canvas.width // 30, tuple(color))
            for x, color in zip(styles, PALETTE.tolist(), strict=False)
        ]

"""One visitor's work in progress. Each change repeats only the stages that it affects."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from stylemixer_jax.media.maps import UNTOUCHED, map_picture
from stylemixer_jax.pipeline.assigning import Assignment
from stylemixer_jax.pipeline.encoding import Photo, Style
from stylemixer_jax.pipeline.explaining import tinted
from stylemixer_jax.pipeline.finishing import finish
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.mixer import StyleMixer
from stylemixer_jax.pipeline.options import check_style_count, parse_options
from stylemixer_jax.pipeline.regions import find_regions
from stylemixer_jax.pipeline.rendering import Renderer


class Easel:
    def __init__(self, mixer: StyleMixer) -> None:
        self._mixer = mixer
        self._photo_path: str | None = None
        self._styles: dict[str, Style] = {}
        self._options = parse_options({})

    def update(self, photo: str, paintings: Sequence[str], alpha: float, clusters: int) -> None:
        options, old = parse_options({"alpha": alpha, "clusters": clusters}), self._options
        check_style_count(len(paintings), options)
        styles = {x: self._styles.get(x) or self._mixer.encode_style(x) for x in paintings}
        if is_new := (photo, list(styles)) != (self._photo_path, list(self._styles)):
            if photo != self._photo_path:
                self._photo = self._mixer.encode_photo(photo)
                self._preview = self._photo.on_canvas()
            self._matches = Matches(self._photo, list(styles.values()))
        if is_new or options.clusters != old.clusters:
            self._regions = find_regions(self._matches, options)
            self._labels = self._regions.shares.argmax(0)
        if is_new or options.alpha != old.alpha:
            self._renderer = Renderer(self._matches, options.alpha)
            for style in styles.values():  # Now, so that no click has to wait for the network.
                self._renderer.layer(style)
        self._photo_path, self._styles, self._options = photo, styles, options

    def give(self, x: int, y: int, style: int) -> None:
        """Gives the region at a pixel of the preview to a style, or to `UNTOUCHED`."""
        height, width = self._labels.shape
        self._regions.styles[self._labels[min(y, height - 1), min(x, width - 1)]] = style

    def preview(self) -> Image.Image:
        return self._painted(self._preview)

    def full_size(self) -> Image.Image:
        return self._painted(self._photo)

    def regions(self) -> Image.Image:
        """The photo in its styles' colours, with the regions outlined in white."""
        labels = self._labels
        picture = tinted(self._photo.canvas, map_picture(self._regions.styles[labels]))
        outline = (np.diff(labels, axis=0, prepend=labels[:1]) != 0) | (
            np.diff(labels, axis=1, prepend=labels[:, :1]) != 0
        )
        picture.paste("white", mask=Image.fromarray(outline))
        return picture

    @property
    def styles(self) -> list[Style]:
        return list(self._styles.values())

    def _painted(self, photo: Photo) -> Image.Image:
        regions = self._regions
        kept = regions.shares[regions.styles == UNTOUCHED].sum(0)
        weights = regions.weights(len(self._styles)) + kept / len(self._styles)
        painted = self._renderer.render(Assignment(weights, apart=True))
        untouched = Image.fromarray(np.rint(255 * kept).astype(np.uint8))
        return finish(photo, painted, untouched, self._options)

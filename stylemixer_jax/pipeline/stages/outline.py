"""Outline: the thing under each pin, and with the brush strokes, a map of who claims what."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageDraw

from stylemixer_jax.fusion.things import Things
from stylemixer_jax.media.maps import AUTOMATIC
from stylemixer_jax.model.sam import SIDE
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.kept import Kept
from stylemixer_jax.pipeline.marks import Mark, Pin, Stroke
from stylemixer_jax.pipeline.pictures import Photo, flattened
from stylemixer_jax.pipeline.sizes import framed, marking_size
from stylemixer_jax.pipeline.stages.encode import tokenize
from stylemixer_jax.planes import resized


class Outliner:
    """The things in one upright photo, which the first pin has encoded."""

    def __init__(self, engine: Engine, photo: Image.Image) -> None:
        self._engine, self._photo = engine, photo
        self.size = marking_size(photo.size)
        self.scale = np.divide(self.size, photo.size)
        self._found: dict[tuple[float, float, int], Image.Image] = {}
        self._kept = Kept()

    def outline(self, x: float, y: float, reading: int = 0) -> Image.Image:
        """The thing at a pixel of the photo, in white on a picture of `size`."""
        if (x, y, reading) not in self._found:
            found = self.things.at(np.add((x, y), 0.5) / self._photo.size)
            logits = resized(found[reading % len(found)], self.size)
            self._found[x, y, reading] = Image.fromarray(logits > 0)
        return self._found[x, y, reading]

    @property
    def things(self) -> Things:
        return self._kept(self._things)

    def _things(self) -> Things:
        square, opacity = flattened(self._photo, (SIDE, SIDE))
        embedding = self._engine.embed(np.asarray(square))
        ask = functools.partial(self._engine.outlines, embedding)
        tokens = tokenize(self._engine, square, opacity, Photo.token_side).meaning
        return Things(ask, tokens)


def outliner_of(photo: Photo, engine: Engine) -> Outliner:
    return photo.kept(Outliner, engine, photo.upright)


def claims(
    outliner: Outliner, marks: Sequence[Mark], crop: bool
) -> Int[np.ndarray, "height width"]:
    """The style that the last mark at each place gives it, or `AUTOMATIC`."""
    sheet = Image.new("I", outliner.size, AUTOMATIC)
    for mark in marks:
        if isinstance(mark, Pin):
            sheet.paste(mark.style, mask=outliner.outline(mark.x, mark.y, mark.reading))
        else:
            _brush(sheet, mark, outliner.scale)
    return np.asarray(framed(sheet, 0, crop), np.int8)


def _brush(sheet: Image.Image, stroke: Stroke, scale: np.ndarray) -> None:
    points, radius = (np.array(stroke.points) + 0.5) * scale - 0.5, stroke.radius * scale.max()
    pen = ImageDraw.Draw(sheet)
    pen.line(points.ravel().tolist(), stroke.style, round(2 * radius))
    for point in points.tolist():
        pen.circle(point, radius, stroke.style)

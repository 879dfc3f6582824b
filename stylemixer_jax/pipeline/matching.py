"""Stage 2, match: what each painting offers each part of the photo."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from stylemixer_jax.fusion.semantic import semantic_confidence
from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.pipeline.encoding import Encoded, Photo, Style
from stylemixer_jax.pipeline.options import Matcher


class Matches:
    """One photo against its paintings. Attention runs once for each, and only when needed."""

    def __init__(self, photo: Photo, styles: Sequence[Style], by_meaning: bool = False) -> None:
        self.photo, self.styles, self._by_meaning = photo, styles, by_meaning
        self._attended: dict[Encoded, tuple[Maps, Planes]] = {}

    def merged(self, style: Encoded) -> Maps:
        """The decoder's input. The photo itself may stand as the style."""
        return self._attend(style)[0]

    def confidence(self, matcher: Matcher) -> Float[np.ndarray, "styles rows columns"]:
        """How well each style suits each of the matcher's cells."""
        if matcher == "attention":
            return np.stack([self.photo.without_margin(self._attend(x)[1]) for x in self.styles])
        return self._semantic_confidence

    @functools.cached_property
    def _semantic_confidence(self) -> Float[np.ndarray, "styles rows columns"]:
        photo, paintings = self.photo.tokens, [style.tokens for style in self.styles]
        return np.stack(
            [semantic_confidence(photo.meaning, photo.valid, x.meaning, x.valid) for x in paintings]
        )

    def _attend(self, style: Encoded) -> tuple[Maps, Planes]:
        if style not in self._attended:
            pair = (
                x.encoding_with_meaning if self._by_meaning else x.encoding
                for x in (self.photo, style)
            )
            self._attended[style] = self.photo.engine.merge(*pair)
        return self._attended[style]

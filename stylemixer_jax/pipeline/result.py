"""What `StyleMixer.stylize` returns."""

import functools
import io
import os

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image

from stylemixer_jax.media.maps import map_picture
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.pipeline.assigning import Assignment
from stylemixer_jax.pipeline.explaining import explanation
from stylemixer_jax.pipeline.finishing import finish, style_indices
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import Options

NOTEBOOK_SIDE = 1024


class Result:
    """`image` is the painted picture."""

    def __init__(
        self,
        matches: Matches,
        assignment: Assignment,
        painted: UInt8[np.ndarray, "height width 3"],
        options: Options,
    ) -> None:
        self._matches, self._assignment, self._options = matches, assignment, options
        self.image = finish(matches.photo, painted, assignment.untouched, options)

    @functools.cached_property
    def assignment(self) -> Int[np.ndarray, "height width"]:
        """Each pixel's index into the styles, or -1 where a mask left the photo untouched."""
        return style_indices(self._assignment, self.image.size)

    def assignment_map(self) -> Image.Image:
        """`assignment` as a palette picture, which can be edited and passed back as `mask`."""
        return map_picture(self.assignment)

    def explain(self) -> Image.Image:
        """A labelled sheet of the inputs, regions, confidences, assignment and result."""
        return explanation(self._matches, self._assignment, self._options, self.image)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_picture(self.image, path)

    def _repr_png_(self) -> bytes:
        preview, encoded = self.image.copy(), io.BytesIO()
        preview.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        preview.save(encoded, "PNG")
        return encoded.getvalue()

"""What `StyleMixer.stylize` returns."""

import functools
import io
import os
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int
from PIL import Image

from stylemixer_jax.fusion.matcher import Matcher
from stylemixer_jax.media.maps import map_picture
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.pipeline.explaining import Notes
from stylemixer_jax.pipeline.pictures import Photo, Style
from stylemixer_jax.pipeline.stages.assign import Assignment
from stylemixer_jax.pipeline.stages.finish import style_indices

NOTEBOOK_SIDE = 1024


class Result:
    """`image` is the picture, and `unused` the indices of the paintings that have no part in it.

    It keeps nothing of the networks' work, so that many results cost little beyond their pictures.
    """

    def __init__(
        self,
        image: Image.Image,
        photo: Photo,
        styles: Sequence[Style],
        assignment: Assignment,
        matcher: Matcher | None,
    ) -> None:
        self.image = image
        self.unused = [index for index in range(len(styles)) if index not in assignment.weights]
        self._indices, self._untouched = assignment.indices(), assignment.untouched
        self._notes = Notes(photo, styles, assignment.regions, matcher)

    @functools.cached_property
    def assignment(self) -> Int[np.ndarray, "height width"]:
        """Each pixel's index into the styles, or -1 where the photo is untouched."""
        return style_indices(self._indices, self._untouched, self.image.size)

    def assignment_map(self) -> Image.Image:
        """`assignment` as a palette picture, which can be edited and passed back as `mask`."""
        return map_picture(self.assignment)

    def explain(self) -> Image.Image:
        """A labelled sheet of the inputs, regions, confidences, assignment and result."""
        indices = style_indices(self._indices, self._untouched, self._notes.size)
        return self._notes.sheet(indices, self.image)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_picture(self.image, path)

    def _repr_png_(self) -> bytes:
        preview, encoded = self.image.copy(), io.BytesIO()
        preview.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        preview.save(encoded, "PNG")
        return encoded.getvalue()

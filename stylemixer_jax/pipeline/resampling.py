"""Moves planes of weights between the canvas, the network's grid and the result."""

from typing import Literal

import numpy as np
from jaxtyping import Float
from PIL import Image

from stylemixer_jax.model.encoding import STRIDE
from stylemixer_jax.pipeline.sizes import Size


def resized(
    plane: Float[np.ndarray, "height width"],
    size: Size,
    method: Image.Resampling = Image.Resampling.BILINEAR,
) -> Float[np.ndarray, "new_height new_width"]:
    return np.asarray(Image.fromarray(np.asarray(plane, np.float32)).resize(size, method))


def to_grid(plane: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "rows columns"]:
    """The mean over each of relu4_1's cells."""
    return np.asarray(Image.fromarray(np.asarray(plane, np.float32)).reduce(STRIDE))


def grid_shape(size: Size) -> tuple[int, int]:
    """The rows and columns of relu4_1 for a picture of `size`."""
    return -(-size[1] // STRIDE), -(-size[0] // STRIDE)


def padded(
    plane: Float[np.ndarray, "rows columns"],
    shape: tuple[int, ...],
    mode: Literal["constant", "edge"] = "constant",
) -> Float[np.ndarray, "more_rows more_columns"]:
    return np.pad(plane, [(0, shape[0] - len(plane)), (0, shape[1] - plane.shape[1])], mode)

"""Planes of weights on the host, moved between the canvas, the network's grid and the result."""

from typing import Literal

import numpy as np
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike
from PIL import Image

from stylemixer_jax.model.arrays import STRIDE

# Width and height, as in PIL.
type Size = tuple[int, int]
type Plane = Float[np.ndarray, "height width"]
type Layers = Float[np.ndarray, "height width channels"]
type Pixels = UInt8[np.ndarray, "height width 3"]

# Each new shape is compiled, so sizes are rounded up to multiples of this.
SHAPE_STEP = 64


def to_pixels(levels: ArrayLike) -> UInt8[np.ndarray, "..."]:
    return np.rint(np.asarray(levels)).clip(0, 255).astype(np.uint8)


def resized(
    plane: Plane,
    size: Size,
    method: Image.Resampling = Image.Resampling.BILINEAR,
) -> Float[np.ndarray, "new_height new_width"]:
    return np.asarray(Image.fromarray(np.asarray(plane, np.float32)).resize(size, method))


def resized_layers(
    layers: Layers, size: Size, method: Image.Resampling = Image.Resampling.BILINEAR
) -> Layers:
    return np.dstack([resized(x, size, method) for x in np.moveaxis(layers, 2, 0)])


def rounded_up(size: Size) -> Size:
    return size[0] + -size[0] % SHAPE_STEP, size[1] + -size[1] % SHAPE_STEP


def to_grid(plane: Plane) -> Float[np.ndarray, "rows columns"]:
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

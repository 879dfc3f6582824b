"""3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016).

A 6×6 tile of input yields a 4×4 tile of output in 36 multiplications, where the direct form
takes 144. Its transpose saves as much, so automatic differentiation gives fast gradients too.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps

TILE = 4
SPAN = TILE + 2

# The paper's Bᵀ, G and Aᵀ, for the interpolation points 0, ±1, ±2 and infinity.
INPUT_TRANSFORM = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
OUTPUT_TRANSFORM = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


@jax.jit
def transform_kernel(kernel: Float[Array, "3 3 channels out"]) -> Float[Array, "36 channels out"]:
    # `_split` leaves the column frequency first, so the kernel's goes first too.
    both_axes = np.einsum("ry,cx->cryx", KERNEL_TRANSFORM, KERNEL_TRANSFORM).reshape(SPAN**2, 9)
    return (both_axes.astype(kernel.dtype) @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])


@jax.jit
def convolve(kernels: Float[Array, "36 channels out"], padded: Maps) -> Maps:
    """The valid part of the convolution: two rows and columns fewer than `padded`."""
    _, height, width, channels = padded.shape
    height, width = height - 2, width - 2
    padded = jnp.pad(padded, ((0, 0), (0, -height % TILE), (0, -width % TILE), (0, 0)))
    tiles = _split(_split(padded, axis=1), axis=3)
    products = tiles.reshape(SPAN**2, -1, channels) @ kernels
    products = products.reshape(*tiles.shape[:-1], -1)
    return _join(_join(products, axis=3), axis=1)[:, :height, :width]


def _split(x: Float[Array, "..."], axis: int) -> Float[Array, "6 ..."]:
    """Cuts `axis` into overlapping tiles and transforms them onto a new leading axis."""
    stop = x.shape[axis] - SPAN + 1
    taps = [jax.lax.slice_in_dim(x, i, stop + i, TILE, axis) for i in range(SPAN)]
    return _transform(INPUT_TRANSFORM, taps, axis=0)


def _join(x: Float[Array, "6 ..."], axis: int) -> Float[Array, "..."]:
    """Transforms the leading axis back into tiles and lays them along `axis`."""
    tiles = _transform(OUTPUT_TRANSFORM, list(x), axis + 1)
    return jax.lax.collapse(tiles, axis, axis + 2)


def _transform(matrix: np.ndarray, taps: list[Array], axis: int) -> Float[Array, "..."]:
    # `lax`, and no products with 1, as tracing these is a large part of a command's start-up.
    rows = []
    for row in matrix.astype(taps[0].dtype):
        terms = [x if c == 1 else jax.lax.mul(c, x) for c, x in zip(row, taps, strict=True) if c]
        rows.append(functools.reduce(jax.lax.add, terms))
    # Fused into the next transform, every sum here would be computed several times over.
    return jax.lax.optimization_barrier(jnp.stack(rows, axis))

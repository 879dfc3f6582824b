"""3×3 convolution as matrix products, since the gradients of XLA's own are slow on a CPU."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.blocks import blockwise
from stylemixer_jax.model.cpu import winograd

type Kernel = Float[Array, "3 3 inputs outputs"]
type Transformed = Float[Array, "36 inputs outputs"] | None

# Few enough that a block's transforms stay in the processor's cache.
BLOCK_VALUES = 2_400_000


def transformed(kernel: Kernel) -> Transformed:
    """The kernel for Winograd's algorithm, if it has channels enough to gain by that."""
    _, _, inputs, outputs = kernel.shape
    gains = inputs >= 32 and outputs >= 12 and kernel.dtype == jnp.float32
    return winograd.transform_kernel(kernel) if gains else None


def convolve(padded: Maps, kernel: Kernel, ready: Transformed = None) -> Maps:
    """`ready` is `transformed(kernel)`, if that was done beforehand."""
    if ready is None or ready.dtype != kernel.dtype:
        ready = transformed(kernel)
    method, weights = (_unfolded, kernel) if ready is None else (winograd.convolve, ready)
    positions = BLOCK_VALUES // max(kernel.shape[2:])
    return blockwise(functools.partial(method, weights), padded, 1, positions)


def _unfolded(kernel: Kernel, padded: Maps) -> Maps:
    """Unfolds the nine offsets on the side that has fewer channels."""
    _, _, inputs, outputs = kernel.shape
    _, height, width, _ = padded.shape
    windows = [np.s_[:, y : y + height - 2, x : x + width - 2] for y, x in np.ndindex(3, 3)]
    if inputs <= outputs:
        return jnp.concatenate([padded[w] for w in windows], -1) @ kernel.reshape(-1, outputs)
    spread = jnp.split(padded @ jnp.moveaxis(kernel, 2, 0).reshape(inputs, -1), 9, axis=-1)
    return jnp.asarray(sum(part[w] for part, w in zip(spread, windows, strict=True)))

"""Runs a local operation on a few rows at a time, so that its scratch space stays small."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from stylemixer_jax.model.arrays import Maps

# Blocks are a multiple of this many rows, which is Winograd's tile.
ROW_STEP = 4


def blockwise[Tree](
    function: Callable[[Maps], Tree], padded: Maps, reach: int, positions: int
) -> Tree:
    """`function(padded)`, from blocks of about `positions` each.

    `function` turns rows with `reach` more on every side into maps without them.
    """
    height, width = (length - 2 * reach for length in padded.shape[1:3])
    count = math.ceil(height * width / positions)
    rows = ROW_STEP * math.ceil(height / count / ROW_STEP)
    if rows >= height:
        return function(padded)
    padded = jnp.pad(padded, ((0, 0), (0, -height % rows), (0, 0), (0, 0)))

    def block(top: Array) -> Tree:
        return function(jax.lax.dynamic_slice_in_dim(padded, top, rows + 2 * reach, axis=1))

    return stacked_rows(block, height, rows)


def stacked_rows[Tree](block: Callable[[Array], Tree], height: int, rows: int) -> Tree:
    """Joins the maps that `block` gives for each multiple of `rows`, top to bottom."""
    # Fused into the writing of its result, a block's last step would not be vectorised.
    tops = jnp.arange(0, height, rows)
    blocks = jax.lax.map(lambda top: jax.lax.optimization_barrier(block(top)), tops)
    return jax.tree.map(lambda x: jax.lax.collapse(x.swapaxes(0, 1), 1, 3)[:, :height], blocks)

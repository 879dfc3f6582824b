"""Runs a local operation strip by strip, so that its scratch space stays small."""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from stylemixer_jax.model.arrays import Maps

Tree = TypeVar("Tree")

# Strips are a multiple of this many rows, which is Winograd's tile.
ROW_STEP = 4


def in_strips(function: Callable[[Maps], Tree], padded: Maps, margin: int, positions: int) -> Tree:
    """`function(padded)`, from strips of about `positions` each.

    `function` turns rows with `margin` more on every side into maps without the margin.
    """
    height, width = (length - 2 * margin for length in padded.shape[1:3])
    count = math.ceil(height * width / positions)
    rows = ROW_STEP * math.ceil(height / count / ROW_STEP)
    if rows >= height:
        return function(padded)
    padded = jnp.pad(padded, ((0, 0), (0, -height % rows), (0, 0), (0, 0)))

    def strip(top: Array) -> Tree:
        return function(jax.lax.dynamic_slice_in_dim(padded, top, rows + 2 * margin, axis=1))

    strips = jax.lax.map(strip, jnp.arange(0, height, rows))
    return jax.tree.map(lambda x: jax.lax.collapse(x.swapaxes(0, 1), 1, 3)[:, :height], strips)

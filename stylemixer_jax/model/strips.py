"""Runs a local operation strip by strip, so that its scratch space stays small."""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.borders import Extent, lengths

Tree = TypeVar("Tree")

# Strips are a multiple of this many rows, which is Winograd's tile.
ROW_STEP = 4
# Smaller maps stay in a processor's cache as they are.
LARGE_MAP = 200 * 200
STRIP_ROWS = 32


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

    return _joined(strip, height, rows)


def as_strips(
    function: Callable[[Maps, Extent], Tree], x: Maps, extent: Extent, reach: int
) -> Tree:
    """`function(x, extent)`, for layers that pad by themselves and may halve the size.

    Each strip passes for a picture, and loses the `reach` rows that its false borders spoil.
    """
    _, height, width, _ = x.shape
    rows, margin = STRIP_ROWS, reach + reach % 2
    if extent is None or height % rows or height < 4 * rows or height * width < LARGE_MAP:
        return function(x, extent)
    span, inside = rows + 2 * margin, lengths(x, extent)[0]

    def strip(top: Array) -> Tree:
        start = (top - margin).clip(0, height - span)
        share = (inside - start).clip(1, span) / span
        maps = function(jax.lax.dynamic_slice_in_dim(x, start, span, 1), extent.at[0].set(share))

        def kept(y: Maps) -> Maps:
            step = span // y.shape[1]
            return jax.lax.dynamic_slice_in_dim(y, (top - start) // step, rows // step, 1)

        return jax.tree.map(kept, maps)

    return _joined(strip, height, rows)


def _joined(strip: Callable[[Array], Tree], height: int, rows: int) -> Tree:
    strips = jax.lax.map(strip, jnp.arange(0, height, rows))
    return jax.tree.map(lambda x: jax.lax.collapse(x.swapaxes(0, 1), 1, 3)[:, :height], strips)

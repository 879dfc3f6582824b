"""Takes each strip of a large map through several layers at once, while it is in the cache."""

from collections.abc import Callable

import jax
from jaxtyping import Array

from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.blocks import stacked_rows
from stylemixer_jax.model.margins import Framed

# Smaller maps stay in a processor's cache as they are.
LARGE_MAP = 200 * 200
STRIP_ROWS = 32


def in_strips(layers: Callable[[Framed], list[Framed]], x: Framed, reach: int) -> list[Framed]:
    """`layers(x)`, for layers that pad by themselves and may halve the size.

    Each strip passes for a picture, and loses the `reach` rows that its false borders spoil.
    """
    _, height, width, _ = x.values.shape
    rows, overlap = STRIP_ROWS, reach + reach % 2
    if height % rows or height < 4 * rows or height * width < LARGE_MAP:
        return layers(x)
    span = rows + 2 * overlap

    def strip(top: Array) -> list[Maps]:
        start = (top - overlap).clip(0, height - span)
        inside = x.lengths.at[0].set((x.lengths[0] - start).clip(1, span))

        def kept(y: Maps) -> Maps:
            step = span // y.shape[1]
            return jax.lax.dynamic_slice_in_dim(y, (top - start) // step, rows // step, 1)

        part = Framed(jax.lax.dynamic_slice_in_dim(x.values, start, span, 1), inside)
        return [kept(y.values) for y in layers(part)]

    return [x.reduced(y, height // y.shape[1]) for y in stacked_rows(strip, height, rows)]

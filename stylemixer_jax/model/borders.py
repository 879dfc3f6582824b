"""What lies beyond a picture's border, also where that border runs inside a larger array.

Pictures of many sizes share one compilation by having a margin at the right and bottom. Whatever
reads a position's neighbours does so through `pad`, so the margin never reaches the picture.
"""

from typing import Literal, TypeAlias

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from stylemixer_jax.model.arrays import Maps

# The shares of a map's height and width that are picture, or None if there is no margin.
Extent: TypeAlias = Float[Array, "2"] | None
Padding = Literal["reflect", "edge", "constant"]


def lengths(x: Maps, extent: Extent) -> Int[Array, "2"]:
    """How many rows and columns the picture reaches into."""
    shape = jnp.array(x.shape[1:3])
    return shape if extent is None else jnp.ceil(extent * shape - 0.01).astype(int)


def in_whole_cells(x: Maps, extent: Extent) -> Extent:
    return None if extent is None else lengths(x, extent) / jnp.array(x.shape[1:3])


def pad(x: Maps, width: int, extent: Extent, padding: Padding = "reflect") -> Maps:
    """`width` more positions on every side. The picture's continuation replaces the margin."""
    if extent is None:
        return jnp.pad(x, ((0, 0), (width, width), (width, width), (0, 0)), mode=padding)
    assert padding != "constant"

    def sources(size: int, last: Int[Array, ""]) -> Int[Array, " positions"]:
        at = jnp.arange(-width, size + width)
        if padding == "edge":
            return at.clip(0, last)
        return jnp.abs((at + last) % jnp.maximum(2 * last, 1) - last)

    rows, columns = map(sources, x.shape[1:3], lengths(x, extent) - 1)
    return jnp.asarray(x).at[:, rows[:, None], columns].get(mode="promise_in_bounds")


def cells(x: Maps, size: int, extent: Extent) -> Maps:
    """Moves each `size`×`size` cell into the channels, rounding the map's size up."""
    if size == 1:
        return x
    batch, height, width, channels = x.shape
    x = pad(x, 0, extent, "edge")
    x = jnp.pad(x, ((0, 0), (0, -height % size), (0, -width % size), (0, 0)), mode="edge")
    rows, columns = x.shape[1] // size, x.shape[2] // size
    x = x.reshape(batch, rows, size, columns, size, channels)
    return x.swapaxes(2, 3).reshape(batch, rows, columns, -1)

"""Maps whose picture may end before the array does.

Pictures of many sizes share one compilation by having a margin at the right and bottom. A `Framed`
map knows where its picture ends, and keeps the margin from whatever reads a position's neighbours.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from stylemixer_jax.model.arrays import Maps

# The rows and columns that are picture, or None if there is no margin.
type Lengths = Int[Array, "2"] | None
Padding = Literal["reflect", "constant"]


class Framed(NamedTuple):
    values: Maps
    inside: Lengths = None

    @property
    def lengths(self) -> Int[Array, "2"]:
        return jnp.array(self.values.shape[1:3]) if self.inside is None else self.inside

    def map(self, pointwise: Callable[[Maps], Maps]) -> Self:
        return self._replace(values=pointwise(self.values))

    def enlarged(self, values: Maps) -> "Framed":
        """`values`, which are the same picture at twice the size."""
        return Framed(values, None if self.inside is None else 2 * self.inside)

    def padded(self, width: int, padding: Padding = "reflect") -> Maps:
        """`width` more positions on every side. The picture's continuation replaces the margin."""
        x = self.values
        if self.inside is None:
            return jnp.pad(x, ((0, 0), (width, width), (width, width), (0, 0)), mode=padding)
        assert padding == "reflect"

        def sources(size: int, last: Int[Array, ""]) -> Int[Array, " positions"]:
            at = jnp.arange(-width, size + width)
            return jnp.abs((at + last) % jnp.maximum(2 * last, 1) - last)

        rows, columns = map(sources, x.shape[1:3], self.inside - 1)
        return jnp.asarray(x).at[:, rows[:, None], columns].get(mode="promise_in_bounds")

    def continued(self) -> Maps:
        """The picture's last row and column replace the margin."""
        x = self.values
        for axis, length in enumerate(() if self.inside is None else self.inside, start=1):
            last = jax.lax.dynamic_slice_in_dim(x, length - 1, 1, axis)
            x = jnp.where(jax.lax.broadcasted_iota(int, x.shape, axis) < length, x, last)
        return x

    def cells(self, size: int) -> "Framed":
        """Moves each `size`×`size` cell into the channels, rounding the map's size up."""
        if size == 1:
            return self
        batch, height, width, channels = self.values.shape
        rest = ((0, 0), (0, -height % size), (0, -width % size), (0, 0))
        x = jnp.pad(self.continued(), rest, mode="edge")
        rows, columns = x.shape[1] // size, x.shape[2] // size
        x = x.reshape(batch, rows, size, columns, size, channels)
        return self.reduced(x.swapaxes(2, 3).reshape(batch, rows, columns, -1), size)

    def averaged(self, size: int) -> "Framed":
        """The mean of each `size`×`size` cell."""
        return self.cells(size).map(lambda x: x.reshape(*x.shape[:3], size**2, -1).mean(3))

    def interpolated(self, size: int) -> Maps:
        """`size` times as large, linearly."""
        batch, height, width, channels = self.values.shape
        shape = batch, size * height, size * width, channels
        return jax.image.resize(self.continued(), shape, "linear", precision="highest")

    def max_pooled(self) -> "Framed":
        """2×2 pooling that rounds sizes up. Zeros are safe padding after a ReLU."""
        x = self.values
        batch, height, width, channels = x.shape
        if self.inside is not None:
            rows, columns = jnp.arange(height) < self.inside[0], jnp.arange(width) < self.inside[1]
            x = jnp.where((rows[:, None] & columns)[..., None], x, 0)
        x = jnp.pad(x, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)))
        x = x.reshape(batch, x.shape[1] // 2, 2, x.shape[2] // 2, 2, channels)
        x = jnp.maximum(x[:, :, 0], x[:, :, 1])
        return self.reduced(jnp.maximum(x[:, :, :, 0], x[:, :, :, 1]), 2)

    def reduced(self, values: Maps, factor: int) -> "Framed":
        """`values`, which are the same picture at a `factor`th of the size, rounded up."""
        return Framed(values, None if self.inside is None else -(-self.inside // factor))


def from_cells(cells: Maps, size: int) -> Maps:
    """Undoes `Framed.cells`."""
    batch, rows, columns, _ = cells.shape
    x = cells.reshape(batch, rows, columns, size, size, -1)
    return x.swapaxes(2, 3).reshape(batch, rows * size, columns * size, -1)

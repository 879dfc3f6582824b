"""Distances from each sample of one set to its nearest in another (after Kolkin et al., 2022)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

# From the picture's samples to the paintings', and the reverse.
type BothWays = tuple[Float[Array, " samples"], Float[Array, " painting_samples"]]

# Rows whose scores are held at a time.
BLOCK = 1024
# An index rides in this many of a score's lowest bits, since `max` is far faster than `argmax`.
INDEX_BITS = 11
# More than scores can differ by, so that a sample matches only within its own painting.
OWN_PAINTING = 8.0


class Samples(NamedTuple):
    values: Float[Array, "samples channels"]
    # One-hot: the painting that a sample is from or for. All zeros if it counts for nothing.
    painting: Float[Array, "samples paintings"]
    # The product of two samples' meanings adds to their score.
    meaning: Float[Array, "samples dims"]

    @property
    def mean(self) -> Float[Array, "paintings channels"]:
        return self._average(self.values)

    @property
    def deviation(self) -> Float[Array, "paintings channels"]:
        return jnp.sqrt(self._average(self.about(self.mean) ** 2) + 1e-6)

    def about(self, mean: Float[Array, "paintings channels"]) -> Float[Array, "samples channels"]:
        return self.values - self.painting @ mean

    def directions(self, mean: Float[Array, "paintings channels"]) -> "Samples":
        x = self.about(mean)
        return self._replace(values=x * jax.lax.rsqrt((x * x).sum(1, keepdims=True) + 1e-6))

    def _average(self, x: Float[Array, "samples channels"]) -> Float[Array, "paintings channels"]:
        return self.painting.T @ x / jnp.maximum(self.painting.sum(0), 1)[:, None]


def cosine_distances(picture: Samples, paintings: Samples) -> BothWays:
    """For values of unit length."""
    ours, theirs = picture.values, paintings.values
    forth, back = _matches(picture, paintings)
    # A part of the painting that has no counterpart in the picture is not missed there.
    missed = (1 + (picture.meaning[back] * paintings.meaning).sum(1)).clip(0, 1)
    return 1 - (ours * theirs[forth]).sum(1), missed * (1 - (ours[back] * theirs).sum(1))


def color_distances(picture: Samples, paintings: Samples) -> BothWays:
    """Euclidean, rounded off near 0 so that a colour that is close enough is left alone."""
    ours, theirs = picture.values, paintings.values
    # With these two more values, a product is the squared distance, negated.
    a, b = (-(x**2).sum(1, keepdims=True) for x in (ours, theirs))
    forth, back = _matches(
        picture._replace(values=jnp.hstack([2 * ours, a, jnp.ones_like(a)])),
        paintings._replace(values=jnp.hstack([theirs, jnp.ones_like(b), b])),
    )
    to, fro = (((x**2).sum(1) + 1e-3) for x in (ours - theirs[forth], ours[back] - theirs))
    return jnp.sqrt(to), jnp.sqrt(fro)


def nearest(
    rows: Float[Array, "rows dims"], columns: Float[Array, "columns dims"]
) -> tuple[Int[Array, " rows"], Int[Array, " columns"]]:
    """For each row the column with which it has the largest product, and the reverse."""
    size, bits = min(BLOCK, len(rows)), max(INDEX_BITS, (len(columns) - 1).bit_length())
    # Repeats of the first rows fill the last block.
    order = (jnp.arange(len(rows) + -len(rows) % size) % len(rows)).reshape(-1, size)

    def best(scores: Float[Array, "size columns"], axis: int) -> Float[Array, " _"]:
        index = jax.lax.broadcasted_iota(jnp.int32, scores.shape, axis)
        return (scores.view(jnp.int32) & -(2**bits) | index).view(jnp.float32).max(axis)

    def search(block: Float[Array, "size dims"]) -> tuple[Array, Array]:
        scores = block @ columns.T
        return best(scores, 1), best(scores, 0)

    def index(packed: Float[Array, "..."]) -> Int[Array, "..."]:
        return packed.view(jnp.int32) & (2**bits - 1)

    forth, back = jax.lax.map(search, rows[order])
    return index(forth).ravel()[: len(rows)], order[back.argmax(0), index(back.max(0))]


def _matches(
    picture: Samples, paintings: Samples
) -> tuple[Int[Array, " samples"], Int[Array, " painting_samples"]]:
    rows, columns = jax.lax.stop_gradient((picture, paintings))
    # A penalty on other paintings, as a bonus on its own would leave a good score fewer bits.
    others = OWN_PAINTING * (rows.painting - 1)
    return nearest(
        jnp.hstack([others, rows.values, rows.meaning]),
        jnp.hstack([columns.painting, columns.values, columns.meaning]),
    )

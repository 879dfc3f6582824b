"""VGG's features of a picture at chosen positions, in memory that does not grow with its size."""

import math
from collections.abc import Callable, Iterator, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from stylemixer_jax.brushwork.bands import Picture
from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.encoder import LAYOUTS, Encoder
from stylemixer_jax.model.margins import Framed

# Row and column, in a level's own cells.
type Positions = Int[Array, "samples 2"]
type Convolve = Callable[[Conv, Framed], Framed]

# How often the size has been halved at each layer. Layer 0 is the pixels.
LEVEL_OF = (0, *(i for i, depth in enumerate(LAYOUTS["vgg16"].depths) for _ in range(depth)))
RELU2_2, RELU3_1, RELU4_1 = 4, 5, 8
# A larger picture goes through VGG in strips, each of which is run again for its gradient.
STRIP_PIXELS = 600_000
# Rows that a strip shares with each neighbour. They cover relu4_1's field of view.
OVERLAP = 40


def sampled(
    vgg: Encoder, picture: Picture, last: int, at: Sequence[Positions], convolve: Convolve
) -> list[Float[Array, "samples channels"]]:
    """Each layer up to the `last`, at the positions given for its level."""
    height, width, _ = picture.shape
    strips = math.ceil(height * width / STRIP_PIXELS)
    rows = 8 * math.ceil(height / strips / 8)
    span = min(rows + 2 * OVERLAP, height)

    def strip(picture: Picture, top: Array | int) -> list[Array]:
        start, found = jnp.clip(top - OVERLAP, 0, height - span), []
        maps = _layers(vgg, jax.lax.dynamic_slice_in_dim(picture, start, span), convolve)
        for level, x in zip(LEVEL_OF[: last + 1], maps, strict=False):
            row, column = at[level].T
            index = (row - (start >> level)) * x.shape[2] + column
            values = jax.lax.collapse(x, 0, 3).at[index].get(mode="clip")
            found.append(jnp.where(((row << level) // rows == top // rows)[:, None], values, 0))
        return found

    if strips == 1:
        return strip(picture, 0)

    def add(sums: list[Array], top: Array) -> tuple[list[Array], None]:
        return jax.tree.map(jnp.add, sums, jax.checkpoint(strip)(picture, top)), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(strip, picture, 0))
    return jax.lax.scan(add, zeros, jnp.arange(0, height, rows))[0]


def _layers(vgg: Encoder, picture: Picture, convolve: Convolve) -> Iterator[Maps]:
    yield picture[None]
    x = Framed(vgg.input(picture[None]))
    for block in vgg.blocks:
        for conv in block:
            x = convolve(conv, x).map(jax.nn.relu)
            yield x.values
        x = x.max_pooled()

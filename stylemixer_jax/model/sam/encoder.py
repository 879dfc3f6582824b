"""Hiera-tiny (Ryali et al., 2023), a transformer that attends within windows, and SAM's neck."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import IMAGENET_MEAN, IMAGENET_STD
from stylemixer_jax.model.dinov2 import bicubic
from stylemixer_jax.model.sam.layers import WIDTH, Embedding, Perceptron, attend, gelu

HEAD_WIDTH = 96


class Stage(NamedTuple):
    width: int
    # The side of each block's windows, or 0 to attend to the whole picture.
    windows: tuple[int, ...]


STAGES = (
    Stage(96, (8,)),
    Stage(192, (8, 4)),
    Stage(384, (4, 14, 0, 14, 0, 14, 0)),
    Stage(768, (14, 7)),
)


class Hiera(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        width = STAGES[0].width
        self.embed = nnx.Conv(3, width, (7, 7), strides=4, padding=3, rngs=rngs)
        self.positions = nnx.Param(jnp.zeros((1, width, 7, 7)))
        self.window_positions = nnx.Param(jnp.zeros((1, width, 8, 8)))
        self.blocks = nnx.List[Block]()
        for stage in STAGES:
            for window in stage.windows:
                self.blocks.append(Block(width, stage.width, window, rngs))
                width = stage.width
        self.neck = nnx.List([nnx.Conv(x.width, WIDTH, (1, 1), rngs=rngs) for x in STAGES[::-1]])
        self.to_middle = nnx.Conv(WIDTH, WIDTH // 4, (1, 1), rngs=rngs)
        self.to_fine = nnx.Conv(WIDTH, WIDTH // 8, (1, 1), rngs=rngs)
        # Says that no frames of a video came before.
        self.no_memory = nnx.Param(jnp.zeros((1, 1, WIDTH)))

    def __call__(self, image: Float[Array, "side side 3"]) -> Embedding:
        x = self.embed((image - IMAGENET_MEAN) / IMAGENET_STD)
        stretch = bicubic(7, len(x))
        x += jnp.einsum("ry,cx,dyx->rcd", stretch, stretch, self.positions[0])
        x += jnp.tile(self.window_positions[0].transpose(1, 2, 0), (len(x) // 8, len(x) // 8, 1))

        last_of_width = {}
        for block in self.blocks:
            x = block(x)
            last_of_width[x.shape[-1]] = x
        top, coarse, middle, fine = (conv(last_of_width[conv.in_features]) for conv in self.neck)
        coarse += top.repeat(2, 0).repeat(2, 1) + self.no_memory[...]
        return Embedding(coarse, self.to_middle(middle), self.to_fine(fine))


class Block(nnx.Module):
    """One that widens its map also halves its side, by pooling the queries."""

    def __init__(self, inputs: int, width: int, window: int, rngs: nnx.Rngs) -> None:
        self.window = window
        self.norm1 = nnx.LayerNorm(inputs, rngs=rngs)
        self.shortcut = nnx.Linear(inputs, width, rngs=rngs) if inputs != width else None
        self.qkv = nnx.Linear(inputs, 3 * width, rngs=rngs)
        self.merge_heads = nnx.Linear(width, width, rngs=rngs)
        self.norm2 = nnx.LayerNorm(width, rngs=rngs)
        self.mlp = Perceptron((width, 4 * width, width), rngs, gelu)

    def __call__(self, x: Float[Array, "side side inputs"]) -> Float[Array, "new new width"]:
        y, window = self.norm1(x), self.window or len(x)
        padding = (0, -len(y) % window)
        query, key, value = jnp.split(self.qkv(jnp.pad(y, (padding, padding, (0, 0)))), 3, -1)
        count = len(key) // window
        if self.shortcut is not None:
            x, query = _pooled(self.shortcut(y)), _pooled(query)
        query, key, value = (_windows(part, count) for part in (query, key, value))
        y = _joined(attend(query, key, value, heads=x.shape[-1] // HEAD_WIDTH))
        x += self.merge_heads(y[: len(x), : len(x)])
        return x + self.mlp(self.norm2(x))


def _pooled(x: Float[Array, "side side width"]) -> Float[Array, "side/2 side/2 width"]:
    return _windows(x, len(x) // 2).max(2)


def _windows(x: Float[Array, "side side width"], count: int) -> Float[Array, "count count n width"]:
    side = len(x) // count
    return x.reshape(count, side, count, side, -1).swapaxes(1, 2).reshape(count, count, side**2, -1)


def _joined(x: Float[Array, "count count n width"]) -> Float[Array, "side side width"]:
    count, side = len(x), math.isqrt(x.shape[2])
    x = x.reshape(count, count, side, side, -1).swapaxes(1, 2)
    return x.reshape(count * side, count * side, -1)

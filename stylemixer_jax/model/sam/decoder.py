"""SAM's mask decoder: a few tokens and the picture attend to each other, and give outlines."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model.sam.layers import WIDTH, Embedding, Perceptron, attend, gelu

HEADS = 8
# The first is the answer to a box. The others are three readings of a point.
OUTLINES = 4

type Tokens = Float[Array, "tokens width"]
type Cells = Float[Array, "cells width"]


class Proposals(NamedTuple):
    # Above 0 inside the outline.
    logits: Float[Array, "outlines side side"]
    # The overlap with the true outline that the model expects of each.
    quality: Float[Array, " outlines"]


class OutlineDecoder(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        def learned(count: int) -> nnx.Param:
            return nnx.Param(jnp.zeros((count, WIDTH)))

        self.frequencies = nnx.Param(jnp.zeros((2, WIDTH // 2)))
        # A point outside, a point inside, and the two corners of a box.
        self.point_kinds, self.no_point, self.no_mask = learned(4), learned(1), learned(1)
        self.presence_token, self.quality_token = learned(1), learned(1)
        self.outline_tokens = learned(OUTLINES)
        self.rounds = nnx.List([Round(rngs, is_first=x == 0) for x in range(2)])
        self.last_look = Attention(WIDTH // 2, rngs)
        self.last_norm = _norm(rngs)
        self.up_to_middle = Doubling(WIDTH, WIDTH // 4)
        self.middle_norm = nnx.LayerNorm(WIDTH // 4, rngs=rngs)
        self.up_to_fine = Doubling(WIDTH // 4, WIDTH // 8)
        self.outline_heads = nnx.List(
            [Perceptron((WIDTH, WIDTH, WIDTH, WIDTH // 8), rngs) for _ in range(OUTLINES)]
        )
        self.quality_head = Perceptron((WIDTH, WIDTH, WIDTH, OUTLINES), rngs)

    def __call__(self, picture: Embedding, points: Float[Array, "points 2"]) -> Proposals:
        """For a point inside the thing, or two corners of its box: x and y as shares of a side."""
        side = len(picture.coarse)
        centres = (jnp.indices((side, side)).T.reshape(-1, 2) + 0.5) / side
        cells, places = picture.coarse.reshape(-1, WIDTH) + self.no_mask[...], self._placed(centres)
        outputs = self.presence_token[...], self.quality_token[...], self.outline_tokens[...]
        given = self._placed(points) + self.point_kinds[len(points) : 2 * len(points)]
        tokens = prompt = jnp.concatenate([*outputs, given, self.no_point[...]])

        for exchange in self.rounds:
            tokens, cells = exchange(tokens, prompt, cells, places)
        tokens = self.last_norm(tokens + self.last_look(tokens + prompt, cells + places, cells))

        x = self.up_to_middle(cells.reshape(side, side, -1)) + picture.middle
        x = gelu(self.up_to_fine(gelu(self.middle_norm(x))) + picture.fine)
        filters = jnp.stack([head(tokens[2 + i]) for i, head in enumerate(self.outline_heads)])
        quality = jax.nn.sigmoid(self.quality_head(tokens[1]))
        return Proposals(jnp.einsum("od,yxd->oyx", filters, x), quality)

    def _placed(self, points: Float[Array, "points 2"]) -> Float[Array, "points width"]:
        angles = 2 * jnp.pi * jnp.dot(2 * points - 1, self.frequencies[...], precision="highest")
        return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)


class Round(nnx.Module):
    def __init__(self, rngs: nnx.Rngs, is_first: bool) -> None:
        self.is_first = is_first
        self.among_tokens = Attention(WIDTH, rngs)
        self.to_cells, self.to_tokens = Attention(WIDTH // 2, rngs), Attention(WIDTH // 2, rngs)
        self.mlp = Perceptron((WIDTH, 8 * WIDTH, WIDTH), rngs)
        self.norm1, self.norm2, self.norm3, self.norm4 = (_norm(rngs) for _ in range(4))

    def __call__(
        self, tokens: Tokens, prompt: Tokens, cells: Cells, places: Cells
    ) -> tuple[Tokens, Cells]:
        if self.is_first:
            tokens = self.among_tokens(tokens, tokens, tokens)
        else:
            tokens += self.among_tokens(tokens + prompt, tokens + prompt, tokens)
        tokens = self.norm1(tokens)
        tokens = self.norm2(tokens + self.to_cells(tokens + prompt, cells + places, cells))
        tokens = self.norm3(tokens + self.mlp(tokens))
        return tokens, self.norm4(cells + self.to_tokens(cells + places, tokens + prompt, tokens))


class Attention(nnx.Module):
    def __init__(self, inner: int, rngs: nnx.Rngs) -> None:
        self.query, self.key, self.value = (nnx.Linear(WIDTH, inner, rngs=rngs) for _ in range(3))
        self.output = nnx.Linear(inner, WIDTH, rngs=rngs)

    def __call__(self, query: Tokens, key: Cells, value: Cells) -> Tokens:
        return self.output(attend(self.query(query), self.key(key), self.value(value), HEADS))


class Doubling(nnx.Module):
    """A transposed 2×2 convolution with a stride of 2, as one matrix product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.kernel = nnx.Param(jnp.zeros((2, 2, outputs, inputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "side side inputs"]) -> Float[Array, "new new outputs"]:
        x = jnp.einsum("yxi,rcoi->yrxco", x, self.kernel[...])
        return x.reshape(2 * len(x), 2 * len(x), -1) + self.bias[...]


def _norm(rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(WIDTH, epsilon=1e-5, rngs=rngs)

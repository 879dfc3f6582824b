"""DINOv2 (Oquab et al., 2023), a vision transformer whose patch tokens say what things are."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import IMAGENET_MEAN, IMAGENET_STD, Images

PATCH = 14


class DinoConfig(NamedTuple):
    """The defaults are DINOv2-small's."""

    width: int = 384
    depth: int = 12
    heads: int = 6
    # Patches along each side of the learned position embedding.
    grid: int = 37


class Dino(nnx.Module):
    def __init__(self, config: DinoConfig, rngs: nnx.Rngs) -> None:
        width = config.width
        self.embed = nnx.Linear(PATCH * PATCH * 3, width, rngs=rngs)
        self.class_token = nnx.Param(jnp.zeros(width))
        self.positions = nnx.Param(jnp.zeros((1 + config.grid**2, width)))
        # Stacked along a leading axis, as one scanned block compiles far sooner than twelve.
        keys = jax.random.split(rngs.params(), config.depth)
        self.blocks = jax.vmap(lambda key: Block(width, config.heads, nnx.Rngs(key)))(keys)
        self.norm = nnx.LayerNorm(width, rngs=rngs)

    def __call__(self, images: Images) -> Float[Array, "depth batch rows columns width"]:
        """Each block's normalised tokens, one per 14×14 patch. Sides must be multiples of 14."""
        batch, height, width, _ = images.shape
        rows, columns = height // PATCH, width // PATCH
        x = ((images - IMAGENET_MEAN) / IMAGENET_STD).reshape(batch, rows, PATCH, columns, PATCH, 3)
        x = self.embed(x.swapaxes(2, 3).reshape(batch, rows * columns, -1))

        positions = self.positions[...]
        side = math.isqrt(len(positions) - 1)
        grid = positions[1:].reshape(side, side, -1)
        grid = jnp.einsum("ry,cx,yxd->rcd", bicubic(side, rows), bicubic(side, columns), grid)
        first = jnp.broadcast_to(self.class_token[...] + positions[0], (batch, 1, x.shape[-1]))
        x = jnp.concatenate([first, x + grid.reshape(rows * columns, -1)], axis=1)

        _, tokens = jax.lax.scan(lambda x, block: (block(x),) * 2, x, self.blocks)
        return self.norm(tokens)[:, :, 1:].reshape(len(tokens), batch, rows, columns, -1)


class Block(nnx.Module):
    def __init__(self, width: int, heads: int, rngs: nnx.Rngs) -> None:
        self.heads = heads
        self.attention_norm = nnx.LayerNorm(width, rngs=rngs)
        self.query = nnx.Linear(width, width, rngs=rngs)
        self.key = nnx.Linear(width, width, rngs=rngs)
        self.value = nnx.Linear(width, width, rngs=rngs)
        self.output = nnx.Linear(width, width, rngs=rngs)
        self.attention_scale = nnx.Param(jnp.ones(width))
        self.mlp_norm = nnx.LayerNorm(width, rngs=rngs)
        self.widen = nnx.Linear(width, 4 * width, rngs=rngs)
        self.narrow = nnx.Linear(4 * width, width, rngs=rngs)
        self.mlp_scale = nnx.Param(jnp.ones(width))

    def __call__(self, x: Float[Array, "batch tokens width"]) -> Float[Array, "batch tokens width"]:
        y = self.attention_norm(x)
        query, key, value = (
            project(y).reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attention = jax.nn.softmax(query / math.sqrt(query.shape[-1]) @ key.swapaxes(2, 3))
        y = (attention @ value).swapaxes(1, 2).reshape(x.shape)
        x += self.attention_scale[...] * self.output(y)
        y = jax.nn.gelu(self.widen(self.mlp_norm(x)), approximate=False)
        return x + self.mlp_scale[...] * self.narrow(y)


def bicubic(inputs: int, outputs: int) -> Float[np.ndarray, "outputs inputs"]:
    """PyTorch's resampling, which the weights expect: a = -0.75, clamped, no antialiasing."""
    centres = (np.arange(outputs)[:, None] + 0.5) * inputs / outputs - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d, a = np.abs(taps - centres), -0.75
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    return np.einsum("ot,oti->oi", weights, np.eye(inputs)[taps.clip(0, inputs - 1)]).astype("f")

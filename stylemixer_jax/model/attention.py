"""Patch attention (Section 3.3)."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.model.blocks import blockwise
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.conv import Initialization, Projection
from stylemixer_jax.model.encoder import LAYOUTS
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.model.margins import Framed

# Scores held at a time for one picture: memory grows with the photo, not photo × painting.
BLOCK_SCORES = 2**22
# What a perfect likeness of meaning adds to a score.
MEANING_BONUS = 100


class PatchAttention(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        inputs, width = LAYOUTS[config.encoder].widths[3], config.attention_channels
        orthogonal = config.initialization == "orthogonal"
        init: Initialization = "orthogonal" if orthogonal else "kaiming"
        self.style_stride = config.style_stride
        self.theta = Projection(inputs, width, init, rngs)
        self.phi = Projection(inputs, width, init, rngs)
        self.value = Projection(config.channels, width, init, rngs)
        self.output = Projection(width, config.channels, init, rngs)
        self.offset_scales = nnx.Param(jnp.ones(config.patch_size**2))
        if orthogonal:
            # Like patches then match from the first step, softly, and values pass unchanged.
            self.phi.kernel[...] = self.theta.kernel[...]
            self.output.kernel[...] = self.value.kernel[...].swapaxes(2, 3)
            self.offset_scales[...] *= 0.48 / config.patch_size

    def __call__(self, content: Encoding, style: Encoding) -> tuple[Maps, Planes]:
        """The style's features laid out like the content (Eq. 3), and the confidence (Eq. 4)."""
        sampled = np.s_[:, :: self.style_stride, :: self.style_stride]
        queries, keys = self.theta(content.normalized), self.phi(style.normalized[sampled])
        scales = self.offset_scales[...]
        if content.meaning is not None and style.meaning is not None:
            gain = MEANING_BONUS / (scales**2).sum()
            queries = jnp.concatenate([queries, gain * content.meaning], axis=-1)
            keys = jnp.concatenate([keys, style.meaning[sampled]], axis=-1)
        reassembled, confidence = patch_attention(
            Framed(queries, content.inside).padded(_reach(scales)),
            Framed(keys, style.inside).reduced(keys, self.style_stride).padded(_reach(scales)),
            self.value(style.pyramid[sampled]),
            scales,
            None if style.valid is None else style.valid[sampled],
        )
        return self.output(reassembled), confidence

    def in_place(self, pyramid: Maps) -> Maps:
        """What attention gives when every position matches only itself."""
        return self.output(self.value(pyramid))


def patch_attention(
    queries: Maps,
    keys: Maps,
    values: Maps,
    offset_scales: Float[Array, " offsets"],
    key_valid: Planes | None = None,
) -> tuple[Maps, Planes]:
    """Eq. 2 to 4, for padded queries and keys: the reassembled values and the confidence."""
    values = jax.lax.collapse(values, 1, 3)
    prior = (
        0.0 if key_valid is None else jnp.log(key_valid).clip(-1e30).reshape(len(keys), 1, 1, -1)
    )

    def attend(block: Maps) -> tuple[Maps, Planes]:
        scores = patch_scores(block, keys, offset_scales)
        attention = jax.nn.softmax(scores + prior)
        reassembled = jnp.einsum("byxk,bkc->byxc", attention.astype(values.dtype), values)
        return reassembled, (scores * attention).sum(-1)

    positions = max(BLOCK_SCORES // values.shape[1], 1)
    return blockwise(attend, queries, _reach(offset_scales), positions)


def patch_scores(
    queries: Maps, keys: Maps, offset_scales: Float[Array, " offsets"]
) -> Float[Array, "batch height width keys"]:
    """S of Eq. 2 for padded maps, without Eq. 1's unfolding.

    The product of two patches is a sum of products of their points, so each pair of points is
    multiplied once, and the results are added along diagonals.
    """
    size = math.isqrt(len(offset_scales))
    points = jnp.einsum("byxc,bvuc->byxvu", queries, keys, preferred_element_type=jnp.float32)
    batch, *padded = points.shape
    h, w, kh, kw = (length - size + 1 for length in padded)
    offsets = itertools.product(range(size), repeat=2)
    scores = sum(
        offset_scales[i] ** 2 * points[:, y : y + h, x : x + w, y : y + kh, x : x + kw]
        for i, (y, x) in enumerate(offsets)
    )
    return jnp.reshape(scores, (batch, h, w, kh * kw))


def _reach(offset_scales: Float[Array, " offsets"]) -> int:
    return math.isqrt(len(offset_scales)) // 2

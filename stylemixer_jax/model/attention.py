"""Patch attention (Section 3.3)."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.model.blocks import blockwise
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.conv import Initialization, Projection
from stylemixer_jax.model.encoder import LAYOUTS
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.model.paint import Cells

# Scores held at a time for one picture: memory grows with the photo, not photo × painting.
BLOCK_SCORES = 2**22
# What a perfect likeness of meaning adds to a score.
MEANING_BONUS = 100
# The deviation of what an offset adds to a score, and the waves that it is the sum of.
PASSAGE_BONUS, WAVES = 3, 16
# The favourite offset changes within about this many positions, or whole faces would be copied.
PASSAGE_LENGTH = 5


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

    def __call__(self, content: Encoding, style: Encoding) -> tuple[Maps, Cells, Planes]:
        """The style's features (Eq. 3) and grain in the content's layout, and Eq. 4."""
        sampled = np.s_[:, :: self.style_stride, :: self.style_stride]
        scales = self.offset_scales[...]
        queries, keys = self.theta(content.normalized), self.phi(style.normalized[sampled])
        values, per_offset = self.value(style.pyramid[sampled]), 1 / (scales**2).sum()
        width = values.shape[-1]
        if content.meaning is not None and style.meaning is not None:
            queries = jnp.concatenate([queries, MEANING_BONUS * per_offset * content.meaning], -1)
            keys = jnp.concatenate([keys, style.meaning[sampled]], -1)
        if style.paint:
            queries = with_places(queries, PASSAGE_BONUS * per_offset, is_key=False)
            keys = with_places(keys, 1.0, is_key=True)
            grain = style.paint.grain(style.inside)[sampled]
            values = jnp.concatenate([values, grain.astype(values.dtype)], -1)
        moved, confidence = patch_attention(
            Framed(queries, content.inside).padded(_reach(scales)),
            Framed(keys, style.inside).reduced(keys, self.style_stride).padded(_reach(scales)),
            values,
            scales,
            None if style.valid is None else style.valid[sampled],
        )
        return self.output(moved[..., :width]), moved[..., width:], confidence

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
        biased = scores + prior
        weights = jnp.exp(biased - jax.lax.stop_gradient(biased.max(-1, keepdims=True)))
        # The softmax's division comes last, when there is far less to divide.
        total = weights.sum(-1, keepdims=True)
        reassembled = jnp.einsum("byxk,bkc->byxc", weights.astype(values.dtype), values) / total
        return reassembled.astype(values.dtype), (scores * weights).sum(-1) / total[..., 0]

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


def with_places(x: Maps, gain: ArrayLike, is_key: bool) -> Maps:
    """Adds channels whose product is a random number for each offset from query to key.

    The positions of a plain sky all ask the same, and would all get one blur. With a favourite
    offset in common, they copy a whole passage of the painting.
    """
    # Trained weights depend on these numbers, and the old generator's never change.
    random = np.random.RandomState(0)
    down, across, phase = random.uniform(-np.pi, np.pi, (3, WAVES))
    if not is_key:
        down, across = random.normal([down, across], 1 / PASSAGE_LENGTH)
    rows, columns = np.indices(x.shape[1:3])[..., None]
    angles = rows * down + columns * across + is_key * phase
    waves = np.dstack([np.cos(angles), np.sin(angles)]) * (2 / WAVES) ** 0.25
    places = jnp.broadcast_to(gain * jnp.float32(waves), (*x.shape[:3], 2 * WAVES))
    return jnp.concatenate([x, places.astype(x.dtype)], axis=-1)


def _reach(offset_scales: Float[Array, " offsets"]) -> int:
    return math.isqrt(len(offset_scales)) // 2

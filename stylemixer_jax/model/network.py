"""The whole network (Figure 2), as stages that training and inference put together."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import Features, Images, Maps, Planes
from stylemixer_jax.model.attention import PatchAttention
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.decoders import Decoder
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.model.feature_fusion import FeatureFusion
from stylemixer_jax.model.statistics import moments, normalize
from stylemixer_jax.model.transport import transport

# Pixels per position of relu4_1, where matching and merging happen.
STRIDE = 8


class Encoding(NamedTuple):
    """All that later stages need of a photo or a painting, at relu4_1's size."""

    relu4_1: Maps
    fused: Maps
    valid: Planes | None

    @property
    def normalized(self) -> Maps:
        return normalize(self.relu4_1, moments(self.relu4_1, self.valid))


class Network(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.encoder = Encoder(config.encoder, rngs)
        self.fusion = FeatureFusion(config, rngs)
        self.attention = PatchAttention(config, rngs)
        self.amplifier = nnx.Param(jnp.full(1, 2, jnp.float32))
        self.decoder = Decoder(config, rngs)

    def __call__(self, content: Images, style: Images, alpha: float = 1.0) -> Images:
        """Single-style transfer. Below 1, `alpha` mixes in the content reassembled from itself."""
        photo, painting = self.encode(content), self.encode(style)
        merged, _ = self.merge(photo, painting)
        if alpha != 1:
            merged = alpha * merged + (1 - alpha) * self.merge(photo, photo)[0]
        return self.decoder(merged)[:, : content.shape[1], : content.shape[2]]

    def encode(self, images: Images, valid: Planes | None = None) -> Encoding:
        """`valid`, at relu4_1's size, is how much each position counts in statistics."""
        return self.fuse(self.encoder(images), valid)

    def fuse(self, features: Features, valid: Planes | None = None) -> Encoding:
        return Encoding(features["relu4_1"], self.fusion(features, valid), valid)

    def reassemble(self, content: Encoding, style: Encoding) -> tuple[Maps, Planes]:
        """The style's features laid out like the content (Eq. 3), and the confidence (Eq. 4)."""
        return self.attention(content.normalized, style.normalized, style.fused, style.valid)

    def merge(self, content: Encoding, style: Encoding) -> tuple[Maps, Planes]:
        """The decoder's input for one style, and that style's confidence."""
        reassembled, confidence = self.reassemble(content, style)
        fused = content.fused
        if self.config.align_content:
            mean, deviation = moments(style.fused, style.valid)
            fused = normalize(fused, moments(fused, content.valid)) * deviation + mean
        merged = fused.astype(reassembled.dtype) + reassembled
        if self.config.match_covariance:
            target = style.fused + self.attention.in_place(style.fused)
            merged = transport(merged, content.valid, target, style.valid)
        return merged, confidence

    def reconstruct(self, picture: Encoding, attend: bool = True) -> Images:
        """An identity pass, through the amplifier (Eq. 9)."""
        if attend:
            reassembled, _ = self.reassemble(picture, picture)
        else:
            reassembled = self.attention.in_place(picture.fused)
        if self.config.amplifier:
            return self.decoder(self.amplifier[...].astype(reassembled.dtype) * reassembled)
        return self.decoder(picture.fused + reassembled)

"""The whole network (Figure 2), as stages that training and inference put together."""

import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import Features, Images, Maps, Planes
from stylemixer_jax.model.attention import PatchAttention
from stylemixer_jax.model.borders import Extent, in_whole_cells
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.decoders import Decoder
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.model.feature_fusion import FeatureFusion
from stylemixer_jax.model.statistics import moments, normalize
from stylemixer_jax.model.transport import transport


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

    def encode(
        self, images: Images, valid: Planes | None = None, extent: Extent = None
    ) -> Encoding:
        return self.fuse(self.encoder(images, extent), valid, extent)

    def fuse(
        self, features: Features, valid: Planes | None = None, extent: Extent = None
    ) -> Encoding:
        relu4_1, fused = features["relu4_1"], self.fusion(features, valid, extent)
        return Encoding(relu4_1, fused, valid, in_whole_cells(relu4_1, extent))

    def merge(self, content: Encoding, style: Encoding) -> tuple[Maps, Planes]:
        """The decoder's input for one style, and that style's confidence."""
        reassembled, confidence = self.attention(content, style)
        fused = content.fused
        if self.config.align_content:
            mean, deviation = moments(style.fused, style.valid)
            fused = normalize(fused, moments(fused, content.valid)) * deviation + mean
        merged = fused.astype(reassembled.dtype) + reassembled
        if self.config.match_covariance:
            merged = transport(merged, content.valid, self.merge_in_place(style), style.valid)
        return merged, confidence

    def merge_in_place(self, picture: Encoding) -> Maps:
        """What merging a picture with itself gives when every position matches only itself."""
        return picture.fused + self.attention.in_place(picture.fused)

    def reconstruct(self, picture: Encoding, attend: bool = True) -> Images:
        """An identity pass, through the amplifier (Eq. 9)."""
        if attend:
            reassembled, _ = self.attention(picture, picture)
        else:
            reassembled = self.attention.in_place(picture.fused)
        if self.config.amplifier:
            return self.decoder(self.amplifier[...].astype(reassembled.dtype) * reassembled)
        return self.decoder(picture.fused + reassembled)

"""The whole network (Figure 2), as stages that training and inference put together."""

import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike

from stylemixer_jax.model.arrays import Features, Images, Level, Maps, Planes
from stylemixer_jax.model.attention import PatchAttention
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.decoders import Decoder
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.model.margins import Framed, Lengths
from stylemixer_jax.model.pyramid import FeaturePyramid
from stylemixer_jax.model.statistics import moments, normalize
from stylemixer_jax.model.transport import transport


class Network(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.encoder = Encoder(config.encoder, rngs)
        self.pyramid = FeaturePyramid(config, rngs)
        self.attention = PatchAttention(config, rngs)
        self.amplifier = nnx.Param(jnp.full(1, 2, jnp.float32))
        self.decoder = Decoder(config, rngs)

    def __call__(self, content: Images, style: Images, alpha: ArrayLike = 1.0) -> Images:
        """Single-style transfer, with a strength for all pictures or for each."""
        photo, painting = self.encode(content), self.encode(style)
        merged, _ = self.merge(photo, painting)

        def decoded(x: Maps) -> Images:
            return self.decode(x)[:, : content.shape[1], : content.shape[2]].clip(0, 1)

        if isinstance(alpha, int | float) and alpha == 1:
            return decoded(merged)
        alpha, (own, _) = jnp.reshape(alpha, (-1, 1, 1, 1)), self.merge(photo, photo)
        return faded(decoded(weakened(merged, own, alpha)), content - decoded(own), alpha)

    def encode(
        self, images: Images, valid: Planes | None = None, inside: Lengths = None
    ) -> Encoding:
        return self._encoding(self.encoder.levels(Framed(images, inside)), valid)

    def encode_features(self, features: Features) -> Encoding:
        """`encode`, for a caller that has run the encoder already."""
        return self._encoding({level: Framed(x) for level, x in features.items()}, None)

    def merge(self, content: Encoding, style: Encoding) -> tuple[Maps, Planes]:
        """The decoder's input for one style, and that style's confidence."""
        reassembled, confidence = self.attention(content, style)
        own = content.pyramid
        if self.config.align_content:
            mean, deviation = moments(style.pyramid, style.valid)
            own = normalize(own, moments(own, content.valid)) * deviation + mean
        merged = own.astype(reassembled.dtype) + reassembled
        if self.config.match_covariance:
            merged = transport(merged, content.valid, self.merge_in_place(style), style.valid)
        return merged, confidence

    def merge_in_place(self, picture: Encoding) -> Maps:
        """What merging a picture with itself gives when every position matches only itself."""
        return picture.pyramid + self.attention.in_place(picture.pyramid)

    def decode(self, merged: Maps, inside: Lengths = None) -> Images:
        """Unclipped, and 8 times the size of `merged`."""
        return self.decoder(Framed(merged, inside))

    def reconstruct(self, picture: Encoding, attend: bool = True) -> Images:
        """An identity pass, through the amplifier (Eq. 9)."""
        if attend:
            reassembled, _ = self.attention(picture, picture)
        else:
            reassembled = self.attention.in_place(picture.pyramid)
        if self.config.amplifier:
            return self.decode(self.amplifier[...].astype(reassembled.dtype) * reassembled)
        return self.decode(picture.pyramid + reassembled)

    def _encoding(self, levels: dict[Level, Framed], valid: Planes | None) -> Encoding:
        relu4_1, inside = levels["relu4_1"]
        return Encoding(relu4_1, self.pyramid(levels, valid), valid, inside)


def weakened(merged: Maps, own: Maps, alpha: ArrayLike) -> Maps:
    """The paper's strength: below 1, the photo merged with itself is mixed in."""
    return (alpha * merged + (1 - alpha) * own).astype(merged.dtype)


def faded(painted: Images, error: Images, alpha: ArrayLike) -> Images:
    """Takes the error in the network's copy of the photo out again, so that 0 is the photo."""
    return (painted + (1 - alpha) * error).clip(0, 1)

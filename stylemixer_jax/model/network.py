"""The whole network (Figure 2), as stages that training and inference put together."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Features, Images, Level, Maps, Planes
from stylemixer_jax.model.attention import PatchAttention
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.decoders import Decoder
from stylemixer_jax.model.encoder import LAYOUTS, Encoder
from stylemixer_jax.model.encoding import Encoding, Merged
from stylemixer_jax.model.faces import FaceFinder
from stylemixer_jax.model.margins import Framed, Lengths
from stylemixer_jax.model.paint import Underpainting, paint_of
from stylemixer_jax.model.pyramid import FeaturePyramid
from stylemixer_jax.model.statistics import moments, normalize
from stylemixer_jax.model.transport import transport

# A photo whose `unlikeness` is well below this is in the style already, and is left as it is.
ALIKE = 0.015


class Network(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.encoder = Encoder(config.encoder, rngs)
        self.pyramid = FeaturePyramid(config, rngs)
        self.attention = PatchAttention(config, rngs)
        self.amplifier = nnx.Param(jnp.full(1, 2, jnp.float32))
        self.decoder = Decoder(config, rngs)
        if config.spare_faces:
            self.face_finder = FaceFinder(LAYOUTS[config.encoder].widths[3], rngs)

    def __call__(self, content: Images, style: Images, alpha: ArrayLike = 1.0) -> Images:
        """Single-style transfer, with a strength for all pictures or for each."""
        photo, painting = self.encode(content), self.encode(style)
        merged, _ = self.merge(photo, painting)

        def decoded(x: Merged) -> Images:
            return self.decode(x)[:, : content.shape[1], : content.shape[2]].clip(0, 1)

        if isinstance(alpha, int | float) and alpha == 1:
            return decoded(merged)
        alpha, (own, _) = jnp.reshape(alpha, (-1, 1, 1, 1)), self.merge(photo, photo)
        return faded(decoded(weakened(merged, own, alpha)), content - decoded(own), alpha)

    def encode(
        self, images: Images, valid: Planes | None = None, inside: Lengths = None
    ) -> Encoding:
        picture = Framed(images, inside)
        return self._encoding(picture, self.encoder.levels(picture), valid)

    def encode_features(self, images: Images, features: Features) -> Encoding:
        """`encode`, for a caller that has run the encoder already."""
        levels = {level: Framed(x) for level, x in features.items()}
        return self._encoding(Framed(images), levels, None)

    def merge(self, content: Encoding, style: Encoding) -> tuple[Merged, Planes]:
        """The decoder's input for one style, and that style's confidence."""
        reassembled, carried, confidence = self.attention(content, style)
        own = content.pyramid
        if self.config.transport_content:
            own = transport(own, content.valid, style.pyramid, style.valid)
        elif self.config.align_content:
            mean, deviation = moments(style.pyramid, style.valid)
            own = normalize(own, moments(own, content.valid)) * deviation + mean
        merged = own.astype(reassembled.dtype) + reassembled
        if self.config.match_covariance:
            merged = transport(merged, content.valid, self.merge_in_place(style), style.valid)
        if not (content.paint and style.paint):
            return Merged(merged), confidence
        boldness = 1 - jnp.exp(-((unlikeness(content, style) / ALIKE) ** 2))
        under = Underpainting(
            content.paint.cells, carried, style.paint.palette, boldness, content.faces
        )
        return Merged(merged, under), confidence

    def merge_in_place(self, picture: Encoding) -> Maps:
        """What merging a picture with itself gives when every position matches only itself."""
        return picture.pyramid + self.attention.in_place(picture.pyramid)

    def decode(self, merged: Merged, inside: Lengths = None) -> Images:
        """Unclipped, and 8 times the size of `merged`."""
        return self.decoder(merged, inside)

    def reconstruct(self, picture: Encoding, attend: bool = True) -> Images:
        """An identity pass, through the amplifier (Eq. 9)."""
        if attend:
            reassembled, _, _ = self.attention(picture, picture)
        else:
            reassembled = self.attention.in_place(picture.pyramid)
        if self.config.amplifier:
            features = self.amplifier[...].astype(reassembled.dtype) * reassembled
        else:
            features = picture.pyramid + reassembled
        if not picture.paint:
            return self.decode(Merged(features))
        # Given the detail, the decoder would never learn to draw it.
        return self.decode(Merged(features, picture.paint.without_detail()))

    def _encoding(
        self, picture: Framed, levels: dict[Level, Framed], valid: Planes | None
    ) -> Encoding:
        relu4_1, inside = levels["relu4_1"]
        paint = paint_of(picture, valid) if self.config.carry_paint else None
        faces = self.face_finder(levels["relu4_1"]) if self.config.spare_faces else None
        return Encoding(relu4_1, self.pyramid(levels, valid), valid, inside, paint, faces)


def unlikeness(content: Encoding, style: Encoding) -> Float[Array, "batch 1 1 1"]:
    """The squared distance between two pictures' channel statistics, against their variance."""
    a, b = jax.lax.stop_gradient([moments(x.relu4_1, x.valid) for x in (content, style)])
    apart = (a.mean - b.mean) ** 2 + (a.deviation - b.deviation) ** 2
    return apart.sum(-1, keepdims=True) / (a.deviation**2 + b.deviation**2).sum(-1, keepdims=True)


def weakened(merged: Merged, own: Merged, alpha: ArrayLike) -> Merged:
    """The paper's strength: below 1, the photo merged with itself is mixed in."""
    return jax.tree.map(lambda a, b: (alpha * a + (1 - alpha) * b).astype(a.dtype), merged, own)


def faded(painted: Images, error: Images, alpha: ArrayLike) -> Images:
    """Takes the error in the network's copy of the photo out again, so that 0 is the photo."""
    return (painted + (1 - alpha) * error).clip(0, 1)

"""The passes of one training batch, and their total loss (Eq. 6)."""

from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.losses import PerPicture, features, pixels, squared_error
from stylemixer_jax.model.arrays import Features, Images
from stylemixer_jax.model.network import Network
from stylemixer_jax.training.config import Contextual, Losses
from stylemixer_jax.training.update.distillation import Teacher, decoder_error, encoder_error

# Photos and paintings alternate, so that one call encodes both.
PHOTOS, PAINTINGS = slice(0, None, 2), slice(1, None, 2)


class Pairs(NamedTuple):
    """Crops, and how much each pair counts. Pairs that only fill a device count for 0."""

    content: UInt8[Array, "pairs size size 3"]
    style: UInt8[Array, "pairs size size 3"]
    weight: Float[Array, " pairs"]


class Objective:
    """Each `Term` of `Losses` is the method of that name. A pass runs once a term asks for it."""

    def __init__(
        self,
        network: Network,
        pairs: Pairs,
        losses: Losses,
        matching: Contextual,
        dtype: str = "float32",
        teacher: Teacher | None = None,
    ) -> None:
        self.network, self.pairs, self.losses, self.matching = network, pairs, losses, matching
        self.dtype, self.teacher = dtype, teacher
        self.images = jax.lax.collapse(jnp.stack([pairs.content, pairs.style], axis=1), 0, 2) / 255
        self.inputs = self.images.astype(dtype)
        self.vgg = (teacher.network if teacher else network).encoder
        self.features = self.vgg(self.inputs)
        self.encoded = (
            network.encode(self.inputs)
            if teacher
            else network.encode_features(self.inputs, self.features)
        )._replace(faces=None)  # Or the network would learn to make up for their being spared.

    def __call__(self) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
        """The total loss, and each term before its outer weight."""
        weights = self.losses.weights
        shares = self.pairs.weight.repeat(self.losses.crossed) / self.losses.crossed
        terms = {name: (shares * getattr(self, name)()).sum() for name in weights}
        if self.losses.reconstructs:
            terms["identity"] = (self.pairs.weight.repeat(2) * self.identity()).sum()
        return jnp.asarray(sum(weights.get(name, 1) * x for name, x in terms.items())), terms

    def content(self) -> PerPicture:
        result, _, photo = self.seen
        return features.content_loss(result, photo, self.losses.content_floor)

    def style(self) -> PerPicture:
        published = self.losses.published_channels
        result, painting, photo = (self.vgg.as_published(x) if published else x for x in self.seen)
        if self.losses.relative_style:
            return features.relative_style_loss(result, painting, photo)
        return features.style_loss(result, painting)

    def contextual(self) -> PerPicture:
        result, painting, _ = self.seen
        return features.contextual_loss(result, painting, self.matching)

    def nearest(self) -> PerPicture:
        result, painting, _ = map(self.vgg.as_published, self.seen)
        return features.nearest_loss(result, painting)

    def halo(self) -> PerPicture:
        return pixels.halo_loss(self.results, self._apart(self.images)[0])

    def variation(self) -> PerPicture:
        return pixels.variation_loss(self.results)

    def mesh(self) -> PerPicture:
        return pixels.mesh_loss(self.results)

    def distillation(self) -> PerPicture:
        assert self.teacher
        taught = self.teacher.network.encode_features(self.inputs, self.features)
        taught = taught._replace(faces=None)
        errors = encoder_error(self.teacher, taught, self.encoded).reshape(-1, 2).mean(1)
        errors = errors.repeat(self.losses.crossed)
        return errors + decoder_error(self.teacher, *self._apart(taught), self.network)

    def identity(self) -> PerPicture:
        """Each picture's half of L_identity (Eq. 8), with its two weights."""
        losses = self.losses
        copies = self.network.reconstruct(self.encoded, losses.identity_attention)
        loss = losses.identity_pixels * squared_error(copies, self.images)
        if weight := losses.identity_features:
            copied = self.vgg(copies.astype(self.dtype))
            loss += weight * features.identity_loss(copied, self.features, losses.identity_levels)
        return loss

    @cached_property
    def results(self) -> Images:
        return self.network.decode(self.network.merge(*self._apart(self.encoded))[0])

    @cached_property
    def seen(self) -> tuple[Features, Features, Features]:
        """The features of the results, the paintings and the photos, at the stage's zoom."""
        side = round(self.losses.zoom * self.images.shape[1])

        def see(x: Images) -> Features:
            return self.vgg(jax.image.resize(x, (len(x), side, side, 3), "lanczos3"))

        photos, paintings = self._apart(
            self.features if self.losses.zoom == 1 else see(self.inputs)
        )
        return see(self.results.astype(self.dtype)), paintings, photos

    def _apart[Tree](self, batched: Tree) -> tuple[Tree, Tree]:
        """Each result's photo and its painting."""
        group = self.losses.crossed

        def spread(x: Array, axis: int) -> Array:
            groups = jnp.expand_dims(x.reshape(-1, group, *x.shape[1:]), axis)
            return groups.repeat(group, axis).reshape(-1, *x.shape[1:])

        photos = jax.tree.map(lambda x: spread(x[PHOTOS], 2), batched)
        return photos, jax.tree.map(lambda x: spread(x[PAINTINGS], 1), batched)

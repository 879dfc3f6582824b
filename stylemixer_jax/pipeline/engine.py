"""The networks on one device, behind jitted functions."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, UInt8

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.arrays import Planes, fastest_dtype
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.dinov2 import Dino
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.model.encoding import Encoding, Merged
from stylemixer_jax.model.margins import Lengths
from stylemixer_jax.model.network import Network
from stylemixer_jax.model.sam import Sam
from stylemixer_jax.model.sam.decoder import Proposals
from stylemixer_jax.model.sam.layers import Embedding
from stylemixer_jax.weights.dinov2 import load_dino
from stylemixer_jax.weights.folder import SavedModel
from stylemixer_jax.weights.sam import load_sam
from stylemixer_jax.weights.tensors import network_from
from stylemixer_jax.weights.vgg import published_vgg16

MIDDLE_BLOCK = 6


class Engine:
    def __init__(self, model: SavedModel, device: jax.Device) -> None:
        self.model, self.device = model, device
        self._network = _packed(network_from(model.config, model.tensors), device)

    def __eq__(self, other: object) -> bool:
        """What one engine made of a picture serves every engine of its model."""
        return isinstance(other, Engine) and other.model is self.model

    def encode(
        self,
        pixels: UInt8[np.ndarray, "height width 3"],
        valid: Float[np.ndarray, "rows columns"],
        inside: Int[np.ndarray, "2"],
    ) -> Encoding:
        return _encode(self._network, pixels, valid, inside, fastest_dtype(self.device))

    def merge(self, photo: Encoding, style: Encoding) -> tuple[Merged, Planes]:
        return _merge(self._network, *jax.device_put((photo, style), self.device))

    def decode(self, merged: Merged, inside: Lengths) -> UInt8[np.ndarray, "height width 3"]:
        merged, inside = jax.device_put((merged, inside), self.device)
        pixels, finite = jax.device_get(_decode(self._network, merged, inside))
        if not finite:
            raise StyleMixerError("the model gave a non-finite result; its weights may be damaged")
        return pixels

    def tokens(
        self, pixels: UInt8[np.ndarray, "height width 3"]
    ) -> Float[np.ndarray, "2 rows columns channels"]:
        """DINOv2's middle and last tokens, at unit length."""
        return np.asarray(_tokens(self._dino, pixels))

    def embed(self, pixels: UInt8[np.ndarray, "side side 3"]) -> Embedding:
        """What SAM needs to outline anything in the picture."""
        return _embed(self._sam, pixels)

    def outlines(self, picture: Embedding, points: Float[np.ndarray, "points 2"]) -> Proposals:
        return jax.device_get(_outlines(self._sam, jax.device_put(picture, self.device), points))

    @functools.cached_property
    def vgg16(self) -> Callable[[], Encoder]:
        """What refinement looks through: the model's own encoder, if that is the one."""
        own = self.model.tensors if self.model.config.encoder == "vgg16" else None
        return _packed(published_vgg16(own), self.device)

    @functools.cached_property
    def _sam(self) -> Callable[[], Sam]:
        return _packed(load_sam(), self.device)

    @functools.cached_property
    def _dino(self) -> Callable[[], Dino]:
        return _packed(load_dino(), self.device)


def _packed[Module: nnx.Module](module: Module, device: jax.Device) -> Callable[[], Module]:
    """Flattens the module once. Doing so on every call takes longer than a GPU's work does."""
    for _, part in nnx.iter_modules(module):
        if device.platform == "cpu" and isinstance(part, Conv | Encoder):
            part.tune_for_cpu()
    leaves, structure = jax.tree.flatten(module)
    return jax.tree_util.Partial(_unpacker(structure), jax.device_put(leaves, device))


@functools.cache  # Engines of one architecture then share their compilations.
def _unpacker(structure: Any) -> Callable[[list[Array]], Any]:
    return functools.partial(jax.tree.unflatten, structure)


@functools.partial(jax.jit, static_argnames="dtype")
def _encode(
    network: Callable[[], Network],
    pixels: UInt8[Array, "height width 3"],
    valid: Float[Array, "rows columns"],
    inside: Lengths,
    dtype: str,
) -> Encoding:
    return network().encode((pixels[None] / 255).astype(dtype), valid[None], inside)


@jax.jit
def _merge(
    network: Callable[[], Network], photo: Encoding, style: Encoding
) -> tuple[Merged, Planes]:
    return network().merge(photo, style)


@jax.jit
def _decode(
    network: Callable[[], Network], merged: Merged, inside: Lengths
) -> tuple[UInt8[Array, "height width 3"], Bool[Array, ""]]:
    (image,) = network().decode(merged, inside)
    return jnp.rint(255 * image.clip(0, 1)).astype(jnp.uint8), jnp.isfinite(image).all()


@jax.jit
def _tokens(
    dino: Callable[[], Dino], pixels: UInt8[Array, "height width 3"]
) -> Float[Array, "2 rows columns channels"]:
    tokens = dino()(pixels[None] / 255)[np.array([MIDDLE_BLOCK, -1]), 0]
    return tokens / jnp.linalg.norm(tokens, axis=-1, keepdims=True)


@jax.jit
def _embed(sam: Callable[[], Sam], pixels: UInt8[Array, "side side 3"]) -> Embedding:
    return sam().encoder(pixels / 255)


@jax.jit
def _outlines(
    sam: Callable[[], Sam], picture: Embedding, points: Float[Array, "points 2"]
) -> Proposals:
    return sam().decoder(picture, points)

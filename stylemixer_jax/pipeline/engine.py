"""The networks on one device, behind jitted functions."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Images, Maps, Planes
from stylemixer_jax.model.borders import Extent
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.dinov2 import Dino
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.model.network import Network
from stylemixer_jax.weights.dinov2 import load_dino
from stylemixer_jax.weights.folder import Model
from stylemixer_jax.weights.tensors import network_from

MIDDLE_BLOCK = 6


class Engine:
    def __init__(self, model: Model, device: jax.Device) -> None:
        self.model, self._device = model, device
        network = network_from(model.config, model.tensors)
        if device.platform == "cpu":
            for _, module in nnx.iter_modules(network):
                if isinstance(module, Conv):
                    module.freeze()
        self._network = jax.device_put(network, device)

    def encode(
        self,
        pixels: Float[np.ndarray, "height width 3"],
        valid: Float[np.ndarray, "rows columns"],
        extent: Float[np.ndarray, "2"],
    ) -> Encoding:
        return _encode(self._network, pixels[None], valid[None], extent)

    def merge(self, photo: Encoding, style: Encoding) -> tuple[Maps, Planes]:
        # A style is encoded once, on one device, and used on all.
        return _merge(self._network, photo, jax.device_put(style, self._device))

    def decode(self, merged: Maps, extent: Extent) -> Float[np.ndarray, "height width 3"]:
        return np.asarray(_decode(self._network, merged, extent))[0]

    def tokens(
        self, pixels: Float[np.ndarray, "height width 3"]
    ) -> Float[np.ndarray, "2 rows columns channels"]:
        """DINOv2's middle and last tokens, at unit length."""
        return np.asarray(_tokens(self._dino, pixels[None]))[:, 0]

    @functools.cached_property
    def _dino(self) -> Dino:
        return jax.device_put(load_dino(), self._device)


_encode = jax.jit(Network.encode)
_merge = jax.jit(Network.merge)


@jax.jit
def _decode(network: Network, merged: Maps, extent: Extent) -> Images:
    return network.decoder(merged, extent)


@jax.jit
def _tokens(dino: Dino, images: Images) -> Float[Array, "2 batch rows columns channels"]:
    tokens = dino(images)[np.array([MIDDLE_BLOCK, -1])]
    return tokens / jnp.linalg.norm(tokens, axis=-1, keepdims=True)

"""Multi-level feature fusion (Section 3.2): concatenate, attend, squeeze."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import LEVELS, Features, Maps, Planes
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.conv import KERNEL_INITIALIZERS, Conv
from stylemixer_jax.model.encoder import LAYOUTS
from stylemixer_jax.model.statistics import channel_mean


class FeatureFusion(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        init = config.initialization
        self.levels = config.fusion_levels
        self.laterals = nnx.List[Conv]()
        for index in map(LEVELS.index, self.levels):
            halvings = max(LEVELS.index("relu4_1") - index, 0)
            size = 2**halvings if config.downsampling == "learned" else 1
            inputs = LAYOUTS[config.encoder].widths[index]
            self.laterals.append(Conv(inputs, config.level_channels[index], size, init, rngs))
        width = sum(config.level_channels[LEVELS.index(level)] for level in self.levels)
        self.squeeze = nnx.Param(KERNEL_INITIALIZERS[init](rngs.params(), (width, width // 2)))
        self.excite = nnx.Param(KERNEL_INITIALIZERS[init](rngs.params(), (width // 2, width)))
        self.smooth = Conv(width, config.channels, 3, init, rngs)

    def __call__(self, features: Features, valid: Planes | None = None) -> Maps:
        stacked = self.concatenate(features)
        return self.fuse(stacked, channel_mean(stacked, valid))

    def concatenate(self, features: Features) -> Maps:
        """All levels side by side, at relu4_1's size."""
        _, height, width, _ = features["relu4_1"].shape
        maps = [conv(features[lv]) for conv, lv in zip(self.laterals, self.levels, strict=True)]
        return jnp.concatenate([_resize(_resize(x, height, 1), width, 2) for x in maps], axis=-1)

    def fuse(self, stacked: Maps, mean: Float[Array, "batch 1 1 channels"]) -> Maps:
        """Squeeze-and-excitation from the whole picture's `mean`, then the 3×3 convolution."""
        gate = jax.nn.sigmoid(jax.nn.relu(mean @ self.squeeze[...]) @ self.excite[...])
        return self.smooth(stacked * gate.astype(stacked.dtype))


def _resize(x: Maps, size: int, axis: int) -> Maps:
    """Linear interpolation with aligned corners and no antialiasing, unlike `jax.image`'s."""
    if x.shape[axis] == size:
        return x
    positions = np.linspace(0, x.shape[axis] - 1, size)
    weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(x.shape[axis])), 0)
    return jnp.moveaxis(jnp.tensordot(jnp.asarray(weights, x.dtype), x, (1, axis)), 0, axis)

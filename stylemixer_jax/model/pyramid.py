"""Multi-level feature fusion (Section 3.2): concatenate, attend, squeeze."""

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import LEVELS, Level, Maps, Planes
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.conv import KERNEL_INITIALIZERS, Conv, Projection
from stylemixer_jax.model.encoder import LAYOUTS
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.model.statistics import channel_mean


class FeaturePyramid(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        init = config.initialization
        self.levels = config.fusion_levels
        self.laterals = nnx.List[Projection]()
        for index in map(LEVELS.index, self.levels):
            halvings = max(LEVELS.index("relu4_1") - index, 0)
            stride = 2**halvings if config.downsampling == "learned" else 1
            inputs, outputs = LAYOUTS[config.encoder].widths[index], config.level_channels[index]
            self.laterals.append(Projection(inputs, outputs, init, rngs, stride))
        width = sum(config.level_channels[LEVELS.index(level)] for level in self.levels)
        self.squeeze = nnx.Param(KERNEL_INITIALIZERS[init](rngs.params(), (width, width // 2)))
        self.excite = nnx.Param(KERNEL_INITIALIZERS[init](rngs.params(), (width // 2, width)))
        self.smooth = Conv(width, config.channels, init, rngs)

    def __call__(self, levels: dict[Level, Framed], valid: Planes | None) -> Maps:
        """The levels side by side at relu4_1's size, squeezed and excited, then convolved."""
        like = levels["relu4_1"]
        maps = (
            _resized(lateral.strided(levels[level]), like)
            for lateral, level in zip(self.laterals, self.levels, strict=True)
        )
        stacked = jnp.concatenate(list(maps), axis=-1)
        squeezed = jax.nn.relu(channel_mean(stacked, valid) @ self.squeeze[...])
        gate = jax.nn.sigmoid(squeezed @ self.excite[...])
        return self.smooth(like._replace(values=stacked * gate.astype(stacked.dtype))).values


def _resized(level: Framed, like: Framed) -> Maps:
    """Linear interpolation with aligned corners and no antialiasing, unlike `jax.image`'s."""
    x, shape = level.values, like.values.shape
    steps = (level.lengths - 1) / jnp.maximum(like.lengths - 1, 1)
    for axis, step in zip((1, 2), steps, strict=True):
        if x.shape[axis] != shape[axis]:
            positions = step * jnp.arange(shape[axis])
            weights = jnp.maximum(1 - jnp.abs(positions[:, None] - jnp.arange(x.shape[axis])), 0)
            x = jnp.moveaxis(jnp.tensordot(weights.astype(x.dtype), x, (1, axis)), 0, axis)
    return x

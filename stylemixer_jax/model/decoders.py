"""Two decoders from relu4_1's size to pixels. Each is three stages that double the size."""

import itertools

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import Images, Maps
from stylemixer_jax.model.borders import Extent, pad
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.conv import Conv, Initialization

# Both remove the frequency at which sub-pixel upsampling leaves a mesh; the second stays sharp.
BOX = (1 / 2, 1 / 2)
OUTPUT_LOW_PASS = (-1 / 16, 4 / 16, 10 / 16, 4 / 16, -1 / 16)


class Decoder(nnx.Module):
    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        coarse, middle, fine = config.decoder_channels
        init = config.initialization
        stages: list[MirrorStage] | list[ResidualStage]
        if config.decoder == "mirror":
            stages = [
                MirrorStage((config.channels, coarse), (coarse,) * 4, init, rngs),
                MirrorStage((coarse, middle), (middle, middle), init, rngs),
                MirrorStage((middle, fine), (fine, fine, 3), init, rngs, last=True),
            ]
        else:
            first, second, third = config.decoder_blocks
            stages = [
                ResidualStage(config.channels, first, middle, init, rngs),
                ResidualStage(middle, second, fine, init, rngs),
                ResidualStage(fine, third, 3, init, rngs, last=True),
            ]
        self.stages = nnx.List(stages)

    def __call__(self, x: Maps, extent: Extent = None) -> Images:
        for stage in self.stages:
            x = stage(x, extent)
        return x


class MirrorStage(nnx.Module):
    """The paper's: convolutions through the given widths, around a nearest-neighbour doubling."""

    def __init__(
        self,
        before: tuple[int, ...],
        after: tuple[int, ...],
        init: Initialization,
        rngs: nnx.Rngs,
        last: bool = False,
    ) -> None:
        self.before = nnx.List(Conv(i, o, 3, init, rngs) for i, o in itertools.pairwise(before))
        self.after = nnx.List(Conv(i, o, 3, init, rngs) for i, o in itertools.pairwise(after))
        self.last = last

    def __call__(self, x: Maps, extent: Extent) -> Maps:
        for conv in self.before:
            x = jax.nn.relu(conv(x, extent))
        x = x.repeat(2, axis=1).repeat(2, axis=2)
        *hidden, final = self.after
        for conv in hidden:
            x = jax.nn.relu(conv(x, extent))
        return final(x, extent).astype(jnp.float32) if self.last else jax.nn.relu(final(x, extent))


class ResidualStage(nnx.Module):
    """Residual blocks, then sub-pixel upsampling and a low-pass filter."""

    def __init__(
        self,
        width: int,
        blocks: int,
        outputs: int,
        init: Initialization,
        rngs: nnx.Rngs,
        last: bool = False,
    ) -> None:
        self.blocks = nnx.List(ResidualBlock(width, init, rngs) for _ in range(blocks))
        self.up = Conv(width, 4 * outputs, 3, "zeros" if last else init, rngs)
        self.last = last

    def __call__(self, x: Maps, extent: Extent) -> Maps:
        for block in self.blocks:
            x = block(x, extent)
        batch, height, width, _ = x.shape
        x = self.up(x, extent).reshape(batch, height, width, 2, 2, -1)
        x = x.swapaxes(2, 3).reshape(batch, 2 * height, 2 * width, -1)
        if self.last:
            # bfloat16 has too few steps for a smooth bright sky.
            return _low_pass(x.astype(jnp.float32), OUTPUT_LOW_PASS, extent) + 0.5
        return _low_pass(x, BOX, extent)


class ResidualBlock(nnx.Module):
    def __init__(self, width: int, init: Initialization, rngs: nnx.Rngs) -> None:
        self.first = Conv(width, width, 3, init, rngs)
        self.second = Conv(width, width, 3, "zeros", rngs)

    def __call__(self, x: Maps, extent: Extent) -> Maps:
        return x + self.second(jax.nn.relu(self.first(x, extent)), extent)


def _low_pass(x: Maps, taps: tuple[float, ...], extent: Extent) -> Maps:
    _, height, width, _ = x.shape
    # An even number of taps reaches one further ahead than back.
    start = 1 - len(taps) % 2
    x = pad(x, len(taps) // 2, extent)[:, start:, start:]
    x = jnp.asarray(sum(tap * x[:, i : i + height] for i, tap in enumerate(taps)))
    return jnp.asarray(sum(tap * x[:, :, i : i + width] for i, tap in enumerate(taps)))

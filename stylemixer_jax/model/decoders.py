"""Two decoders from relu4_1's size to pixels. Each is three stages that double the size."""

import itertools

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import Images
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.conv import Conv, Initialization, Projection
from stylemixer_jax.model.encoding import Merged
from stylemixer_jax.model.margins import Framed, Lengths, from_cells
from stylemixer_jax.model.paint import GATES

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
            outputs = 3 + len(GATES) if config.carry_paint else 3
            stages = [
                ResidualStage(config.channels, first, middle, init, rngs),
                ResidualStage(middle, second, fine, init, rngs),
                ResidualStage(fine, third, outputs, init, rngs, last=True),
            ]
        self.stages = nnx.List(stages)
        self.grey = 0.5 if config.decoder == "residual" else 0.0
        # They show each stage the pixels that it paints over.
        inlets = ((config.channels, 8), (middle, 4), (fine, 2)) if config.carry_paint else ()
        self.inlets = nnx.List(Projection(6, width, "zeros", rngs, cell) for width, cell in inlets)

    def __call__(self, merged: Merged, inside: Lengths) -> Images:
        x, under = Framed(merged.features, inside), merged.under
        if under is None:
            for stage in self.stages:
                x = stage(x)
            return x.values + self.grey
        broad, detail, carried, grain = layers = under.layers(inside)
        shown = jnp.concatenate([broad / 2 + detail, carried / 2 + grain], axis=-1)
        for stage, inlet in zip(self.stages, self.inlets, strict=True):
            seen = inlet.strided(Framed(shown.astype(x.values.dtype)))
            x = stage(x._replace(values=x.values + seen.values))
        return under.painted(x, layers)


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
        self.before = nnx.List(Conv(i, o, init, rngs) for i, o in itertools.pairwise(before))
        self.after = nnx.List(Conv(i, o, init, rngs) for i, o in itertools.pairwise(after))
        self.last = last

    def __call__(self, x: Framed) -> Framed:
        for conv in self.before:
            x = conv(x).map(jax.nn.relu)
        x = x.enlarged(x.values.repeat(2, axis=1).repeat(2, axis=2))
        *hidden, final = self.after
        for conv in hidden:
            x = conv(x).map(jax.nn.relu)
        return final(x).map(jnp.float32 if self.last else jax.nn.relu)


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
        self.up = Conv(width, 4 * outputs, "zeros" if last else init, rngs)
        self.last = last

    def __call__(self, x: Framed) -> Framed:
        for block in self.blocks:
            x = block(x)
        x = x.enlarged(from_cells(self.up(x).values, 2))
        if self.last:
            # bfloat16 has too few steps for a smooth bright sky.
            return _low_pass(x.map(jnp.float32), OUTPUT_LOW_PASS)
        return _low_pass(x, BOX)


class ResidualBlock(nnx.Module):
    def __init__(self, width: int, init: Initialization, rngs: nnx.Rngs) -> None:
        self.first = Conv(width, width, init, rngs)
        self.second = Conv(width, width, "zeros", rngs)

    def __call__(self, x: Framed) -> Framed:
        return self.second(self.first(x).map(jax.nn.relu)).map(lambda y: x.values + y)


def _low_pass(x: Framed, taps: tuple[float, ...]) -> Framed:
    _, height, width, _ = x.values.shape
    # An even number of taps reaches one further ahead than back.
    start = 1 - len(taps) % 2
    # Without the barrier, every tap would gather and shuffle its cells anew.
    y = jax.lax.optimization_barrier(x.padded(len(taps) // 2))[:, start:, start:]
    y = jnp.asarray(sum(tap * y[:, i : i + height] for i, tap in enumerate(taps)))
    y = jnp.asarray(sum(tap * y[:, :, i : i + width] for i, tap in enumerate(taps)))
    return x._replace(values=y)

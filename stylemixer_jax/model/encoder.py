"""The encoder: a frozen VGG, or a small network of the same form."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import LEVELS, Features, Images, Level, Maps
from stylemixer_jax.model.config import EncoderName
from stylemixer_jax.model.conv import Conv, Projection
from stylemixer_jax.model.cpu.strips import in_strips
from stylemixer_jax.model.margins import Framed, Padding

# Anything fainter is taken for noise.
FAINTEST_CONTRAST = 0.01


class Layout(NamedTuple):
    """The number of convolutions in each of the five blocks, up to relu5_1, and their width.

    A leading block without convolutions only moves 2×2 cells into the channels, and has no level.
    """

    depths: tuple[int, ...]
    widths: tuple[int, ...]
    # Which of a block's convolutions gives its level.
    tap: int = 0
    # The input gains a channel of `_local_contrast` for each.
    contrast_sizes: tuple[int, ...] = ()


LAYOUTS: dict[EncoderName, Layout] = {
    "vgg19": Layout((2, 2, 4, 4, 1), (64, 128, 256, 512, 512)),
    "vgg16": Layout((2, 2, 3, 3, 1), (64, 128, 256, 512, 512)),
    "slim": Layout((0, 0, 4, 2, 1), (20, 80, 64, 96, 96), tap=-1, contrast_sizes=(8, 32)),
    "small": Layout((1, 1, 1, 1, 1), (8, 16, 16, 24, 24)),
}


class Encoder(nnx.Module):
    def __init__(self, name: EncoderName, rngs: nnx.Rngs) -> None:
        depths, widths, self.tap, self.contrast_sizes = LAYOUTS[name]
        self.input = Projection(3, 3, "kaiming", rngs)
        self.blocks = nnx.List(
            nnx.List(Conv(width if i else inputs, width, "kaiming", rngs) for i in range(depth))
            for depth, inputs, width in zip(depths, (3, *widths), widths, strict=False)
        )
        # Scaling what each level hands out equals rescaling its filters and the next layer's,
        # and leaves the published weights as they are.
        self.scales = nnx.List(nnx.Param(jnp.ones(width)) for width in widths)
        self.by_strips = False

    def __call__(self, images: Images, padding: Padding = "reflect") -> Features:
        """Every level. Under `jax.jit`, layers beyond the last level in use cost nothing."""
        return {level: x.values for level, x in self.levels(Framed(images), padding).items()}

    def levels(self, picture: Framed, padding: Padding = "reflect") -> dict[Level, Framed]:
        levels: dict[Level, Framed] = {}
        contrasts = [_local_contrast(picture, size) for size in self.contrast_sizes]
        x = picture.map(lambda images: jnp.concatenate([self.input(images), *contrasts], axis=-1))
        for level, block, scale in zip(LEVELS, self.blocks, self.scales, strict=True):
            if not block:
                # Fused into the padding that follows, each value would be gathered on its own.
                x = x.cells(2).map(jax.lax.optimization_barrier)
                continue
            run = functools.partial(self._run_block, block, padding)
            (tap, inside), x = in_strips(run, x, len(block)) if self.by_strips else run(x)
            levels[level] = Framed(tap * scale[...].astype(tap.dtype), inside)
        return levels

    def tune_for_cpu(self) -> None:
        """Takes each strip through a whole block, so that the largest maps stay in the cache."""
        self.by_strips = True

    def _run_block(self, block: Iterable[Conv], padding: Padding, x: Framed) -> list[Framed]:
        """The block's level, and the next block's input."""
        outputs = [x := conv(x, padding).map(jax.nn.relu) for conv in block]
        return [outputs[self.tap], x.max_pooled()]

    def as_published(self, features: Features) -> Features:
        """Undoes the scaling of each channel against the others of its level."""
        sizes = (1 / scale[...] for scale in self.scales)
        return {
            level: features[level] * (size / jnp.sqrt((size**2).mean()))
            for level, size in zip(LEVELS, sizes, strict=True)
        }


def _local_contrast(picture: Framed, size: int) -> Maps:
    """Brings faint shapes of about `size` pixels out like bold ones, as VGG does by its depth."""

    def smooth(x: Maps) -> Maps:
        fine = picture._replace(values=x).averaged(size).interpolated(size)
        return fine[:, : x.shape[1], : x.shape[2]]

    # A faint detail is less than one of bfloat16's steps.
    grey = picture.values.mean(-1, jnp.float32, keepdims=True)
    detail = grey - smooth(grey)
    return (detail / (smooth(jnp.abs(detail)) + FAINTEST_CONTRAST)).astype(picture.values.dtype)

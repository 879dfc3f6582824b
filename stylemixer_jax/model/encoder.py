"""The encoder: a frozen VGG, or a small network of the same form."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import LEVELS, Features, Images, Level, Maps
from stylemixer_jax.model.borders import Extent, Padding, cells, lengths, pad
from stylemixer_jax.model.config import EncoderName
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.strips import as_strips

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
        self.input = Conv(3, 3, 1, "kaiming", rngs)
        self.blocks = nnx.List(
            nnx.List(Conv(width if i else inputs, width, 3, "kaiming", rngs) for i in range(depth))
            for depth, inputs, width in zip(depths, (3, *widths), widths, strict=False)
        )
        # Scaling what each level hands out equals rescaling its filters and the next layer's,
        # and leaves the published weights as they are.
        self.scales = nnx.List(nnx.Param(jnp.ones(width)) for width in widths)
        self.by_strips = False

    def __call__(
        self, images: Images, extent: Extent = None, padding: Padding = "reflect"
    ) -> Features:
        """Every level. Under `jax.jit`, layers beyond the last level in use cost nothing."""
        features: dict[Level, Maps] = {}
        contrasts = [_local_contrast(images, size, extent) for size in self.contrast_sizes]
        x = jnp.concatenate([self.input(images), *contrasts], axis=-1)
        for level, block, scale in zip(LEVELS, self.blocks, self.scales, strict=True):
            if not block:
                x = cells(x, 2, extent)
                continue
            run = functools.partial(self._run_block, block, padding)
            tap, x = as_strips(run, x, extent, len(block)) if self.by_strips else run(x, extent)
            features[level] = tap * scale[...].astype(x.dtype)
        return features

    def tune_for_cpu(self) -> None:
        """Takes each strip through a whole block, so that the largest maps stay in the cache."""
        self.by_strips = True

    def _run_block(
        self, block: Iterable[Conv], padding: Padding, x: Maps, extent: Extent
    ) -> tuple[Maps, Maps]:
        """The block's level, and the next block's input."""
        outputs = [x := jax.nn.relu(conv(x, extent, padding)) for conv in block]
        return outputs[self.tap], _max_pool(x, extent)

    def as_published(self, features: Features) -> Features:
        """Undoes the scaling of each channel against the others of its level."""
        sizes = (1 / scale[...] for scale in self.scales)
        return {
            level: features[level] * (size / jnp.sqrt((size**2).mean()))
            for level, size in zip(LEVELS, sizes, strict=True)
        }


def _local_contrast(images: Images, size: int, extent: Extent) -> Maps:
    """Brings faint shapes of about `size` pixels out like bold ones, as VGG does by its depth."""

    def smooth(x: Maps) -> Maps:
        coarse = pad(cells(x, size, extent).mean(-1, keepdims=True), 0, extent, "edge")
        batch, rows, columns, _ = coarse.shape
        fine = jax.image.resize(coarse, (batch, rows * size, columns * size, 1), "linear")
        return fine[:, : x.shape[1], : x.shape[2]]

    grey = images.mean(-1, keepdims=True)
    detail = grey - smooth(grey)
    return detail / (smooth(jnp.abs(detail)) + FAINTEST_CONTRAST)


def _max_pool(x: Maps, extent: Extent) -> Maps:
    """2×2 pooling that rounds sizes up. Zeros are safe padding after a ReLU."""
    batch, height, width, channels = x.shape
    if extent is not None:
        rows, columns = lengths(x, extent)
        inside = (jnp.arange(height) < rows)[:, None] & (jnp.arange(width) < columns)
        x = jnp.where(inside[..., None], x, 0)
    x = jnp.pad(x, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)))
    x = x.reshape(batch, x.shape[1] // 2, 2, x.shape[2] // 2, 2, channels)
    x = jnp.maximum(x[:, :, 0], x[:, :, 1])
    return jnp.maximum(x[:, :, :, 0], x[:, :, :, 1])

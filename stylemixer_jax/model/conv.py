"""The convolution layer that every module is built from."""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from stylemixer_jax.model import winograd
from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.borders import Extent, Padding, cells, pad
from stylemixer_jax.model.strips import in_strips

Initialization = Literal["pytorch", "kaiming", "orthogonal", "zeros"]

KERNEL_INITIALIZERS = {
    "pytorch": nnx.initializers.variance_scaling(1 / 3, "fan_in", "uniform"),
    "kaiming": nnx.initializers.variance_scaling(2, "fan_in", "normal"),
    "orthogonal": nnx.initializers.orthogonal(),
    "zeros": nnx.initializers.zeros,
}
# Few enough that a strip's transforms stay in the processor's cache.
STRIP_VALUES = 2_400_000


class Conv(nnx.Module):
    """A convolution that computes in its input's dtype.

    Size 3 keeps the size by padding. Any other size is also the stride, so size 1 is pointwise.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int, init: Initialization, rngs: nnx.Rngs
    ) -> None:
        shape = (size, size, inputs, outputs)
        self.kernel = nnx.Param(KERNEL_INITIALIZERS[init](rngs.params(), shape, jnp.float32))
        bound = (size * size * inputs) ** -0.5 if init == "pytorch" else 0.0
        self.bias = nnx.Param(
            jax.random.uniform(rngs.params(), (outputs,), minval=-bound, maxval=bound)
        )
        self.transformed: Float[Array, "36 inputs outputs"] | None = nnx.data(None)

    def __call__(self, x: Maps, extent: Extent = None, padding: Padding = "reflect") -> Maps:
        kernel, bias = self.kernel[...].astype(x.dtype), self.bias[...].astype(x.dtype)
        size, _, _, outputs = kernel.shape
        if size != 3:
            return cells(x, size, extent) @ kernel.reshape(-1, outputs) + bias
        # Accelerator libraries choose a fast algorithm themselves; XLA's CPU backend does not.
        padded = pad(x, 1, extent, padding)
        return jax.lax.platform_dependent(padded, kernel, cpu=self._on_cpu, default=_direct) + bias

    def tune_for_cpu(self) -> None:
        """Transforms the kernel once. It must not change afterwards."""
        if _suits_winograd(self.kernel[...]):
            self.transformed = nnx.data(winograd.transform_kernel(self.kernel[...]))

    def _on_cpu(self, padded: Maps, kernel: Float[Array, "3 3 channels out"]) -> Maps:
        """Matrix products throughout, as the gradients of XLA's own convolution are slow here."""
        if not _suits_winograd(kernel):
            convolve = functools.partial(_unfolded, kernel)
        elif self.transformed is None:
            convolve = functools.partial(winograd.convolve, winograd.transform_kernel(kernel))
        else:
            convolve = functools.partial(winograd.convolve, self.transformed)
        return in_strips(convolve, padded, 1, STRIP_VALUES // max(kernel.shape[2:]))


def _direct(padded: Maps, kernel: Float[Array, "3 3 channels out"]) -> Maps:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(padded, kernel, (1, 1), "VALID", dimension_numbers=layout)


def _suits_winograd(kernel: Float[Array, "size size channels out"]) -> bool:
    size, _, inputs, outputs = kernel.shape
    return size == 3 and inputs >= 32 and outputs >= 12 and kernel.dtype == jnp.float32


def _unfolded(kernel: Float[Array, "3 3 channels out"], padded: Maps) -> Maps:
    """Unfolds the nine offsets on the side that has fewer channels."""
    _, _, inputs, outputs = kernel.shape
    _, height, width, _ = padded.shape
    windows = [np.s_[:, y : y + height - 2, x : x + width - 2] for y, x in np.ndindex(3, 3)]
    if inputs <= outputs:
        return jnp.concatenate([padded[w] for w in windows], -1) @ kernel.reshape(-1, outputs)
    spread = jnp.split(padded @ jnp.moveaxis(kernel, 2, 0).reshape(inputs, -1), 9, axis=-1)
    return jnp.asarray(sum(part[w] for part, w in zip(spread, windows, strict=True)))

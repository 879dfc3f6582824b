"""The two layers that every module is built from. Both compute in their input's dtype."""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.cpu import convolution
from stylemixer_jax.model.margins import Framed, Padding

Initialization = Literal["pytorch", "kaiming", "orthogonal", "zeros"]

KERNEL_INITIALIZERS = {
    "pytorch": nnx.initializers.variance_scaling(1 / 3, "fan_in", "uniform"),
    "kaiming": nnx.initializers.variance_scaling(2, "fan_in", "normal"),
    "orthogonal": nnx.initializers.orthogonal(),
    "zeros": nnx.initializers.zeros,
}


class Projection(nnx.Module):
    """A linear map of each position, or of each `stride`×`stride` cell of them."""

    def __init__(
        self, inputs: int, outputs: int, init: Initialization, rngs: nnx.Rngs, stride: int = 1
    ) -> None:
        self.kernel, self.bias = _parameters((stride, stride, inputs, outputs), init, rngs)
        self.stride = stride

    def __call__(self, x: Maps) -> Maps:
        kernel, bias = self.kernel[...].astype(x.dtype), self.bias[...].astype(x.dtype)
        return x @ jax.lax.collapse(kernel, 0, 3) + bias

    def strided(self, x: Framed) -> Framed:
        return x.cells(self.stride).map(self)


class Conv(nnx.Module):
    """A 3×3 convolution that keeps the size."""

    def __init__(self, inputs: int, outputs: int, init: Initialization, rngs: nnx.Rngs) -> None:
        self.kernel, self.bias = _parameters((3, 3, inputs, outputs), init, rngs)
        self.transformed: convolution.Transformed = nnx.data(None)

    def __call__(self, x: Framed, padding: Padding = "reflect") -> Framed:
        padded = x.padded(1, padding)
        kernel, bias = self.kernel[...].astype(padded.dtype), self.bias[...].astype(padded.dtype)
        on_cpu = functools.partial(convolution.convolve, ready=self.transformed)
        y = jax.lax.platform_dependent(padded, kernel, cpu=on_cpu, default=_direct)
        return x._replace(values=y + bias)

    def plainly(self, x: Framed) -> Framed:
        """The same, for work that is done once: on a CPU it is slower, but compiles far sooner."""
        return x._replace(
            values=_direct(x.padded(1), self.kernel[...], "SAME")[:, 1:-1, 1:-1] + self.bias[...]
        )

    def tune_for_cpu(self) -> None:
        """Transforms the kernel once. It must not change afterwards."""
        self.transformed = nnx.data(convolution.transformed(self.kernel[...]))


def _parameters(
    shape: tuple[int, int, int, int], init: Initialization, rngs: nnx.Rngs
) -> tuple[nnx.Param, nnx.Param]:
    kernel = KERNEL_INITIALIZERS[init](rngs.params(), shape, jnp.float32)
    bound = kernel[..., 0].size ** -0.5 if init == "pytorch" else 0.0
    bias = jax.random.uniform(rngs.params(), shape[3:], minval=-bound, maxval=bound)
    return nnx.Param(kernel), nnx.Param(bias)


def _direct(padded: Maps, kernel: convolution.Kernel, padding: str = "VALID") -> Maps:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(padded, kernel, (1, 1), padding, dimension_numbers=layout)

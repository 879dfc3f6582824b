"""ResNet-50 (He et al., 2016), as a judge that nothing in this project is trained against."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import IMAGENET_MEAN, IMAGENET_STD, Maps
from stylemixer_jax.weights.hub import Pretrained, load_pretrained
from stylemixer_jax.weights.tensors import Tensors, from_torch_layout

REPOSITORY = "timm/resnet50.a1_in1k"
REVISION = "767268603ca0cb0bfe326fa87277f19c419566ef"
DIGEST = "b5d1977b5c4efa78143b8c0685cc6847fcdca4727a276292e45e8edb09b75393"
# The blocks in each of the first three stages.
DEPTHS = (3, 4, 6)
NORM = ("weight", "bias", "running_mean", "running_var")


def load_resnet() -> Tensors:
    """A kernel and a bias for each convolution, with its batch norm folded in."""
    shapes: dict[str, tuple[int, ...]] = {}
    for conv, norm, shape in _convolutions():
        shapes |= {f"{conv}.weight": shape} | {f"{norm}.{x}": shape[:1] for x in NORM}
    theirs, ours = load_pretrained(Pretrained(REPOSITORY, shapes, DIGEST, REVISION)), {}
    for conv, norm, _ in _convolutions():
        scale, shift, mean, variance = (theirs[f"{norm}.{x}"] for x in NORM)
        scale = scale / np.sqrt(variance + 1e-5)
        ours[conv] = from_torch_layout(theirs[f"{conv}.weight"]) * scale, shift - mean * scale
    return jax.device_put(ours)


@functools.partial(jax.jit, static_argnames="stages")
def resnet_layers(
    tensors: Tensors, picture: Float[Array, "height width 3"], stages: int = len(DEPTHS)
) -> list[Float[Array, "positions channels"]]:
    """The stem's output, and each stage's."""

    def conv(name: str, x: Maps, stride: int = 1) -> Maps:
        (kernel, bias), layout = tensors[name], ("NHWC", "HWIO", "NHWC")
        padding = [(len(kernel) // 2,) * 2] * 2
        return (
            jax.lax.conv_general_dilated(
                x, kernel, (stride,) * 2, padding, dimension_numbers=layout
            )
            + bias
        )

    found = [x := jax.nn.relu(conv("conv1", (picture[None] - IMAGENET_MEAN) / IMAGENET_STD, 2))]
    rim = ((0, 0), (1, 1), (1, 1), (0, 0))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), rim)
    for stage, depth in enumerate(DEPTHS[:stages], 1):
        for block in range(depth):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = jax.nn.relu(conv(f"{name}.conv2", jax.nn.relu(conv(f"{name}.conv1", x)), stride))
            x = conv(f"{name}.downsample.0", x, stride) if block == 0 else x
            x = jax.nn.relu(x + conv(f"{name}.conv3", y))
        found.append(x)
    return [jax.lax.collapse(x, 0, 3) for x in found]


def _convolutions() -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each one's name, its norm's name and its shape, in timm's layout."""
    yield "conv1", "bn1", (64, 3, 7, 7)
    inputs = 64
    for stage, depth in enumerate(DEPTHS, 1):
        width = 32 * 2**stage
        yield (
            f"layer{stage}.0.downsample.0",
            f"layer{stage}.0.downsample.1",
            (4 * width, inputs, 1, 1),
        )
        for block in range(depth):
            shapes = (width, inputs, 1, 1), (width, width, 3, 3), (4 * width, width, 1, 1)
            for i, shape in enumerate(shapes, 1):
                yield f"layer{stage}.{block}.conv{i}", f"layer{stage}.{block}.bn{i}", shape
            inputs = 4 * width

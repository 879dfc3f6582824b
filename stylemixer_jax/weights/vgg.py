"""Ports timm's VGG weights to the encoder."""

from pathlib import Path

import numpy as np
from flax import nnx

from stylemixer_jax.model.arrays import IMAGENET_MEAN, IMAGENET_STD
from stylemixer_jax.model.config import EncoderName
from stylemixer_jax.model.encoder import LAYOUTS, Encoder
from stylemixer_jax.weights.hub import Pretrained, load_pretrained, read_tensors
from stylemixer_jax.weights.tensors import Tensors, filled, from_torch_layout

REPOSITORIES = {"vgg19": "timm/vgg19.tv_in1k", "vgg16": "timm/vgg16.tv_in1k"}
DIGESTS = {"vgg16": "8d22972a08dfdca0f4d728d87cf81e7eecb0aac620d01c94267e40033b6181a1"}
REVISIONS = {"vgg19": "main", "vgg16": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"}
INPUT_SCALING = {
    "encoder.input.kernel": np.diag(1 / IMAGENET_STD)[None, None],
    "encoder.input.bias": -IMAGENET_MEAN / IMAGENET_STD,
}


def load_vgg(name: EncoderName, file: str | Path | None = None) -> Tensors:
    """The encoder's tensors but for its scales, from the hub or from a file in timm's layout."""
    names: dict[str, str] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    depths, widths, *_ = LAYOUTS[name]
    position, inputs = 0, 3
    for block, (depth, width) in enumerate(zip(depths, widths, strict=True)):
        for index in range(depth):
            theirs, ours = f"features.{position}", f"encoder.blocks.{block}.{index}"
            names |= {f"{theirs}.weight": f"{ours}.kernel", f"{theirs}.bias": f"{ours}.bias"}
            shapes |= {f"{theirs}.weight": (width, inputs, 3, 3), f"{theirs}.bias": (width,)}
            position, inputs = position + 2, width  # A ReLU follows each convolution,
        position += 1  # and pooling each block.

    if file is None:
        source = Pretrained(REPOSITORIES[name], shapes, DIGESTS.get(name), REVISIONS[name])
        tensors = load_pretrained(source)
    else:
        tensors = read_tensors(Path(file), shapes)
    return {names[theirs]: from_torch_layout(x) for theirs, x in tensors.items()} | INPUT_SCALING


def published_vgg16(tensors: Tensors | None = None) -> Encoder:
    """With its channels at their published scale. `tensors` that hold it spare the download."""
    abstract = nnx.eval_shape(lambda: Encoder("vgg16", nnx.Rngs(0)))
    ours = {name.removeprefix("encoder."): x for name, x in (tensors or load_vgg("vgg16")).items()}
    widths = enumerate(LAYOUTS["vgg16"].widths)
    return filled(abstract, ours | {f"scales.{i}": np.ones(x, np.float32) for i, x in widths})

"""Imports checkpoints of the authors' PyTorch implementation."""

import os
from pathlib import Path

import numpy as np

from stylemixer_jax.errors import StyleMixerError, first_line, missing_extra
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.weights.folder import SavedModel
from stylemixer_jax.weights.tensors import Tensors, check_tensors, from_torch_layout, shapes_of

# Their layers are numbered by position in a sequence that includes padding, ReLUs and pooling.
ENCODER_LAYERS = (
    "0.2", "1.1", "1.5", "2.1", "2.5", "3.1", "3.4", "3.7", "3.11", "4.1", "4.4", "4.7", "4.11"
)  # fmt: skip
DECODER_LAYERS = {
    "0.before.0": 1, "0.after.0": 5, "0.after.1": 8, "0.after.2": 11,
    "1.before.0": 14, "1.after.0": 18,
    "2.before.0": 21, "2.after.0": 25, "2.after.1": 28,
}  # fmt: skip


def read_checkpoint(path: str | os.PathLike[str]) -> Tensors:
    """The network's tensors in a `.pth.tar` file. No code in the file is run."""
    Path(path).stat()
    try:
        import torch
    except ImportError:
        raise missing_extra("reading a PyTorch checkpoint", "import") from None
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        return {
            name.removeprefix("module."): tensor.detach().float().numpy()
            for name, tensor in stored.get("state_dict", stored).items()
        }
    except Exception as error:  # Unpickling a stray file can fail in any way.
        raise StyleMixerError(
            f"{path}: not a checkpoint of tensors ({first_line(error)})"
        ) from error


def import_tensors(theirs: Tensors, source: object = "checkpoint") -> SavedModel:
    """The paper's model, from tensors under the authors' names."""
    config, names = ModelConfig(), authors_names()
    shapes = shapes_of(config)
    check_tensors(theirs, {names[ours]: _torch_shape(shapes[ours]) for ours in names}, source)
    tensors = {ours: from_torch_layout(theirs[names[ours]]) for ours in names}
    # Their encoder's filters are already rescaled.
    scales = {name: np.ones(shapes[name], np.float32) for name in shapes.keys() - names.keys()}
    return SavedModel(config, tensors | scales, encoder_from_hub=False)


def authors_names() -> dict[str, str]:
    """Their name for each of our tensors."""
    blocks = [
        name.removesuffix(".bias")
        for name in sorted(shapes_of(ModelConfig()))
        if name.startswith("encoder.blocks.") and name.endswith(".bias")
    ]
    layers = {
        "encoder.input": "encoder.0.0",
        **{ours: f"encoder.{at}" for ours, at in zip(blocks, ENCODER_LAYERS, strict=True)},
        **{f"fusion.laterals.{i}": f"feature_pyramid.latlayer{i + 1}" for i in range(3)},
        "fusion.smooth": "feature_pyramid.squeeze",
        "attention.theta": "non_local.theta",
        "attention.phi": "non_local.phi",
        "attention.value": "non_local.g",
        "attention.output": "non_local.W",
        **{f"decoder.stages.{ours}": f"decoder.{at}" for ours, at in DECODER_LAYERS.items()},
    }
    return {
        **{f"{ours}.kernel": f"{theirs}.weight" for ours, theirs in layers.items()},
        **{f"{ours}.bias": f"{theirs}.bias" for ours, theirs in layers.items()},
        "fusion.squeeze": "feature_pyramid.channel_attention.fc.0.weight",
        "fusion.excite": "feature_pyramid.channel_attention.fc.2.weight",
        "attention.offset_scales": "non_local.CA.scale",
        "amplifier": "amplifier.scale",
    }


def _torch_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (shape[3], shape[2], *shape[:2]) if len(shape) == 4 else shape[::-1]

"""The conventions of the arrays that modules pass to one another."""

from typing import Literal, get_args

import jax
import numpy as np
from jaxtyping import Array, Float

Level = Literal["relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1"]
LEVELS: tuple[Level, ...] = get_args(Level)
# Pixels per position of relu4_1, where matching and merging happen.
STRIDE = 8

type Images = Float[Array, "batch height width 3"]
type Maps = Float[Array, "batch height width channels"]
type Planes = Float[Array, "batch height width"]
type Features = dict[Level, Maps]

# The input scaling that the pretrained networks expect.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


def fastest_dtype(device: jax.Device) -> str:
    """For maps. Weights, statistics and losses are float32 everywhere."""
    # NVIDIA's GPUs before generation 8, such as the T4, have no bfloat16 and would emulate it.
    generation = getattr(device, "compute_capability", "").partition(".")[0]
    is_old = generation.isdigit() and int(generation) < 8
    return "float32" if device.platform == "cpu" or is_old else "bfloat16"

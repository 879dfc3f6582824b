"""Networks as flat dictionaries of named arrays, which is how they are stored and trained."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.network import Network

# NumPy or JAX arrays, under names such as "decoder.stages.0.up.kernel".
Tensors = dict[str, Any]
Shapes = Mapping[str, tuple[int, ...]]
# Model folders and checkpoints fix the tensors' names.
STORED_AS = {"pyramid": "fusion"}


def tensors_of(module: nnx.Module) -> Tensors:
    return {_name(path): x.get_value() for path, x in nnx.to_flat_state(nnx.state(module))}


def filled[Module: nnx.Module](module: Module, tensors: Tensors) -> Module:
    """A copy of `module`, which may be abstract, that holds `tensors`."""
    graph, state = nnx.split(module)
    return nnx.merge(graph, nnx.map_state(lambda at, x: x.replace(tensors[_name(at)]), state))


def network_from(config: ModelConfig, tensors: Tensors) -> Network:
    return filled(_abstract(config), tensors)


@functools.partial(jax.jit, static_argnames="config")
def initial_tensors(config: ModelConfig, seed: int) -> Tensors:
    # The default generator takes ten times as long to compile.
    return tensors_of(Network(config, nnx.Rngs(jax.random.key(seed, impl="unsafe_rbg"))))


def abstract_tensors(config: ModelConfig) -> Tensors:
    return tensors_of(_abstract(config))


def shapes_of(config: ModelConfig) -> Shapes:
    return {name: x.shape for name, x in abstract_tensors(config).items()}


def from_torch_layout(x: np.ndarray) -> np.ndarray:
    """PyTorch puts a kernel's outputs first and its inputs second; Flax puts them last."""
    return x.transpose(2, 3, 1, 0) if x.ndim == 4 else x.T


def check_tensors(tensors: Tensors, expected: Shapes, source: object) -> None:
    """Refuses tensors that are missing, extra, of the wrong shape or not finite, by name."""
    faults = {
        "missing tensors": sorted(expected.keys() - tensors.keys()),
        "unexpected tensors": sorted(tensors.keys() - expected.keys()),
        "wrong shapes": [
            f"{name} is {tuple(tensors[name].shape)}, not {shape}"
            for name, shape in expected.items()
            if name in tensors and tuple(tensors[name].shape) != shape
        ],
        "non-finite tensors": [name for name, x in tensors.items() if not np.isfinite(x).all()],
    }
    if found := [f"{kind}: {', '.join(names)}" for kind, names in faults.items() if names]:
        raise StyleMixerError(f"{source}: {'; '.join(found)}")


@functools.cache
def _abstract(config: ModelConfig) -> Network:
    return nnx.eval_shape(lambda: Network(config, nnx.Rngs(0)))


def _name(path: tuple[Any, ...]) -> str:
    return ".".join(STORED_AS.get(part, str(part)) for part in path)

"""Which of a run's tensors learn, and which are frozen."""

from typing import NamedTuple

import optax

from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.judges import TEACHER
from stylemixer_jax.training.optimizer import make_optimizer
from stylemixer_jax.weights.tensors import Tensors


class TrainState(NamedTuple):
    params: Tensors
    optimizer: optax.OptState


def split_state(config: TrainConfig, tensors: Tensors) -> tuple[TrainState, Tensors]:
    """A fresh state, and the frozen tensors: the teacher's, or else the encoder's."""
    prefix = TEACHER if config.model.is_distilled else "encoder."
    frozen = {name: x for name, x in tensors.items() if name.startswith(prefix)}
    params = {name: x for name, x in tensors.items() if name not in frozen}
    return TrainState(params, make_optimizer(config.optimizer).init(params)), frozen

"""The networks that some losses need beside the one that learns, and their place in a run."""

from typing import NamedTuple

import jax

from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.critic import Critic, abstract_critic, initial_critic
from stylemixer_jax.training.distillation import BASIS, Teacher, teacher_from
from stylemixer_jax.weights.folder import SavedModel
from stylemixer_jax.weights.tensors import Tensors, abstract_tensors, filled, tensors_of

# Their tensors are kept in the checkpoint under these prefixes, so that a run cannot lose them.
TEACHER, CRITIC = "teacher.", "critic."


class Judges(NamedTuple):
    teacher: Teacher | None = None
    critic: Critic | None = None


def judges_from(config: TrainConfig, teacher: ModelConfig | None, tensors: Tensors) -> Judges:
    return Judges(
        teacher_from(teacher, _part(TEACHER, tensors)) if teacher else None,
        filled(abstract_critic(), _part(CRITIC, tensors)) if config.needs_critic else None,
    )


def initial_judges(config: TrainConfig, teacher: SavedModel | None) -> Tensors:
    critic = jax.device_get(initial_critic(config.seed)) if config.needs_critic else {}
    return _under(TEACHER, teacher.tensors if teacher else {}) | _under(CRITIC, critic)


def abstract_judges(config: TrainConfig, teacher: ModelConfig | None) -> Tensors:
    """The shapes of `initial_judges`."""
    tensors = _under(CRITIC, tensors_of(abstract_critic()) if config.needs_critic else {})
    if teacher:
        basis = jax.ShapeDtypeStruct((teacher.channels, config.model.channels), "float32")
        tensors |= _under(TEACHER, abstract_tensors(teacher) | {BASIS: basis})
    return tensors


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: x for name, x in tensors.items()}


def _part(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}

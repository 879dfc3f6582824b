"""The teacher and the critic, which some losses need beside the network that learns."""

import jax

from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.update.critic import Critic, abstract_critic, initial_critic
from stylemixer_jax.training.update.distillation import BASIS, Teacher
from stylemixer_jax.weights.tensors import Tensors, abstract_tensors, filled, network_from

# Their tensors are kept in the checkpoint under these prefixes, so that a run cannot lose them.
TEACHER, CRITIC = "teacher.", "critic."


def tutors_from(
    teacher: ModelConfig | None, tensors: Tensors
) -> tuple[Teacher | None, Critic | None]:
    taught, critic = (
        {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
        for prefix in (TEACHER, CRITIC)
    )
    return (
        Teacher(network_from(teacher, taught), taught[BASIS]) if teacher else None,
        filled(abstract_critic(), critic) if critic else None,
    )


def initial_tutors(config: TrainConfig, teacher: Tensors) -> Tensors:
    critic = initial_critic(config.seed) if config.needs_critic else {}
    parts = ((TEACHER, teacher), (CRITIC, critic))
    return {prefix + name: x for prefix, part in parts for name, x in part.items()}


def abstract_run(config: TrainConfig, teacher: ModelConfig | None = None) -> Tensors:
    """The shapes of the network's tensors and of its tutors'."""
    taught = {}
    if teacher:
        basis = jax.ShapeDtypeStruct((teacher.channels, config.model.channels), "float32")
        taught = abstract_tensors(teacher) | {BASIS: basis}
    tutors = jax.eval_shape(lambda x: initial_tutors(config, x), taught)
    return abstract_tensors(config.model) | tutors

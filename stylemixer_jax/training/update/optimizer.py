"""Which tensors learn, and their update directions. The step multiplies those by the rate."""

from typing import NamedTuple

import jax
import optax

from stylemixer_jax.training.config import Optimizer, TrainConfig
from stylemixer_jax.training.update.distillation import TEACHER
from stylemixer_jax.weights.tensors import Tensors

# Under Muon, Adam moves the remaining parameters at this share of the learning rate.
ADAM_SHARE = 0.125


class TrainState(NamedTuple):
    params: Tensors
    optimizer: optax.OptState


def split_state(config: TrainConfig, tensors: Tensors) -> tuple[TrainState, Tensors]:
    """A fresh state, and the frozen tensors: the teacher's, or else the encoder's."""
    prefix = TEACHER if config.model.is_distilled else "encoder."
    frozen = {name: x for name, x in tensors.items() if name.startswith(prefix)}
    params = {name: x for name, x in tensors.items() if name not in frozen}
    return TrainState(params, make_optimizer(config.optimizer).init(params)), frozen


def make_optimizer(config: Optimizer) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        optax.add_decayed_weights(config.weight_decay),
        _muon(config.adam_layers) if config.name == "muon" else optax.scale_by_adam(),
    )


def _muon(adam_layers: tuple[str, ...]) -> optax.GradientTransformation:
    """Orthogonalised updates for hidden kernels, and Adam for the rest."""
    kernel_axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)

    def label(name: str) -> str:
        return "muon" if name.endswith(".kernel") and not name.startswith(adam_layers) else "adam"

    muon = optax.contrib.scale_by_muon(
        beta=0.9,
        weight_dimension_numbers=lambda params: jax.tree.map(lambda _: kernel_axes, params),
    )
    adam = optax.chain(optax.scale_by_adam(b2=0.99), optax.scale(ADAM_SHARE))
    return optax.partition({"muon": muon, "adam": adam}, lambda x: {key: label(key) for key in x})

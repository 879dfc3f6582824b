"""One jitted, data-parallel update."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, Int

from stylemixer_jax.model.arrays import fastest_dtype
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.training.config import Losses, TrainConfig
from stylemixer_jax.training.update.distillation import teacher_from
from stylemixer_jax.training.update.objective import Objective, Pairs
from stylemixer_jax.training.update.optimizer import TrainState, make_optimizer
from stylemixer_jax.weights.tensors import Tensors, network_from

Measurements = dict[str, Array]


class Batch(NamedTuple):
    """A step's input. Every array leads with an axis of one entry per device."""

    # The next axis holds the parts whose gradients are accumulated.
    pairs: Pairs
    # What each host has to tell the others. The step adds these up and hands them back.
    tallies: dict[str, Int[Array, " devices"]]


Step = Callable[[TrainState, Tensors, Batch, float], tuple[TrainState, Measurements]]


def make_step(
    config: TrainConfig, losses: Losses, mesh: Mesh, teacher: ModelConfig | None = None
) -> Step:
    """A function from (state, frozen tensors, batch, learning rate) to (state, measurements)."""
    optimizer = make_optimizer(config.optimizer)
    dtype: str = config.runtime.precision
    if dtype == "auto":
        dtype = fastest_dtype(mesh.devices.flat[0])

    @functools.partial(jax.grad, has_aux=True)
    def gradient(params: Tensors, frozen: Tensors, pairs: Pairs) -> tuple[Array, Measurements]:
        tensors = params | frozen
        network, tutor = network_from(config.model, tensors), teacher_from(teacher, tensors)
        loss, terms = Objective(network, pairs, losses, config.contextual, dtype, tutor)()
        return loss, {"loss": loss, **terms}

    @functools.partial(
        jax.shard_map,
        mesh=mesh,
        in_specs=(PartitionSpec(), PartitionSpec(), PartitionSpec("data")),
        out_specs=PartitionSpec(),
        check_vma=False,
    )
    def mean_gradient(
        params: Tensors, frozen: Tensors, batch: Batch
    ) -> tuple[Tensors, Measurements]:
        parts, tallies = jax.tree.map(lambda x: x[0], batch)
        per_part = jax.lax.map(functools.partial(gradient, params, frozen), parts)
        grads, terms = jax.lax.pmean(jax.tree.map(lambda x: x.mean(0), per_part), "data")
        return grads, terms | jax.lax.psum(tallies, "data")

    @functools.partial(jax.jit, donate_argnums=0)
    def step(
        state: TrainState, frozen: Tensors, batch: Batch, rate: Float[Array, ""]
    ) -> tuple[TrainState, Measurements]:
        grads, measured = mean_gradient(state.params, frozen, batch)
        # What the stage does not use, such as the face finder, neither decays nor moves.
        used = {name: x.any() for name, x in grads.items()}
        decaying = {name: used[name] * x for name, x in state.params.items()}
        directions, optimizer_state = optimizer.update(grads, state.optimizer, decaying)
        params = {k: x - rate * used[k] * directions[k] for k, x in state.params.items()}
        norm = optax.tree.norm(grads)
        finite = jnp.isfinite(measured["loss"] + norm + optax.tree.norm(params))
        state = optax.tree.where(finite, TrainState(params, optimizer_state), state)
        return state, measured | {"gradient_norm": norm, "finite": finite}

    return step

"""Teaches a small network its teacher's features, and how to paint from them.

Comparing only the two finished pictures would blur the student, since its attention picks other
strokes than the teacher's. Here its encoder and its decoder each have one right answer.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.losses import PerPicture
from stylemixer_jax.losses.pixels import variation_loss
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.model.encoding import Encoding, Merged
from stylemixer_jax.model.network import Network
from stylemixer_jax.weights.tensors import Tensors, abstract_tensors, network_from

# A run keeps its teacher in the checkpoint under this prefix, so that it cannot lose it.
TEACHER = "teacher."
BASIS = TEACHER + "basis"


class Teacher(NamedTuple):
    network: Network
    # The directions of the teacher's features that the student's channels stand for.
    basis: Float[Array, "teachers_channels channels"]


def teacher_from(config: ModelConfig | None, tensors: Tensors) -> Teacher | None:
    own = {k.removeprefix(TEACHER): x for k, x in tensors.items() if k.startswith(TEACHER)}
    return Teacher(network_from(config, own), tensors[BASIS]) if config else None


def as_teacher(tensors: Tensors, basis: object) -> Tensors:
    return {TEACHER + name: x for name, x in tensors.items()} | {BASIS: basis}


def abstract_run(model: ModelConfig, teacher: ModelConfig | None = None) -> Tensors:
    """The shapes of the network's tensors and of its teacher's."""
    if not teacher:
        return abstract_tensors(model)
    basis = jax.ShapeDtypeStruct((teacher.channels, model.channels), "float32")
    return abstract_tensors(model) | as_teacher(abstract_tensors(teacher), basis)


@functools.partial(jax.jit, static_argnums=(0, 1))
def principal_directions(
    config: ModelConfig, count: int, tensors: Tensors, crops: UInt8[Array, "photos size size 3"]
) -> Float[Array, "channels count"]:
    """The directions that hold the most of what the network's decoder is given."""
    network = network_from(config, tensors)

    def products(crop: UInt8[Array, "size size 3"]) -> Float[Array, "channels channels"]:
        x = network.merge_in_place(network.encode(crop[None] / 255))
        return jnp.einsum("byxc,byxd->cd", x, x)

    return jnp.linalg.eigh(jax.lax.map(products, crops).sum(0))[1][:, -count:]


def encoder_error(teacher: Teacher, taught: Encoding, encoded: Encoding) -> PerPicture:
    """The student's attention starts as the identity, so its merging doubles its features."""
    wanted = teacher.network.merge_in_place(taught) @ teacher.basis
    return ((2 * encoded.pyramid - wanted) ** 2).mean((1, 2, 3))


def decoder_error(
    teacher: Teacher, photos: Encoding, paintings: Encoding, student: Network
) -> PerPicture:
    """The error's own variation counts too, or fine strokes would be worth next to nothing."""
    merged, _ = teacher.network.merge(photos, paintings)
    features = merged.features @ teacher.basis.astype(merged.features.dtype)
    painted = student.decode(Merged(features, merged.under if student.config.carry_paint else None))
    error = (painted - teacher.network.decode(merged)).astype(jnp.float32)
    return jnp.abs(error).mean((1, 2, 3)) + variation_loss(error)

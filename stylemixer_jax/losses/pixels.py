"""Losses on a picture's own pixels, against grain and meshes."""

import jax
import jax.numpy as jnp

from stylemixer_jax.losses import PerPicture, total
from stylemixer_jax.model.arrays import Images
from stylemixer_jax.model.encoding import STRIDE
from stylemixer_jax.model.margins import Framed

# A mesh is looked for in this many areas along each side, since each may have its own.
MESH_AREAS = 3


def variation_loss(result: Images) -> PerPicture:
    """The mean absolute difference between neighbours, down plus across."""
    steps = (jnp.diff(result.astype(jnp.float32), axis=axis) for axis in (1, 2))
    return total(jnp.abs(x).mean((1, 2, 3)) for x in steps)


def mesh_loss(result: Images) -> PerPicture:
    """The variation that repeats with the decoder's stride. Strokes average out; a mesh stays."""

    def along(axis: int) -> PerPicture:
        steps = Framed(jnp.diff(result.astype(jnp.float32), axis=axis)).cells(STRIDE).values
        areas = (len(steps), MESH_AREAS, MESH_AREAS, steps.shape[-1])
        return jnp.abs(jax.image.resize(steps, areas, "linear")).mean((1, 2, 3))

    return along(1) + along(2)

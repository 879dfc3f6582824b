"""Losses on a picture's own pixels, against grain, meshes and halos."""

import jax
import jax.numpy as jnp

from stylemixer_jax.losses import PerPicture, total
from stylemixer_jax.model.arrays import STRIDE, Images
from stylemixer_jax.model.margins import Framed

# A mesh is looked for in this many areas along each side, since each may have its own.
MESH_AREAS = 3
# The deviation within a cell that is plain, and the difference between cells of one ground.
PLAIN, ONE_GROUND = 0.03, 0.08
# Depths from an edge are alike within this share, and all alike beyond this many cells.
RING, DEEPEST = 0.25, 12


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


def halo_loss(result: Images, photo: Images) -> PerPicture:
    """The part of the tone on the photo's plain grounds that follows the distance from an edge.

    For each cell, the mean tone of its ground at the same depth is compared with that of the
    ground's depths. Strokes and clouds average out of both, and a glow does not.
    """
    cells = Framed(photo).averaged(2).cells(STRIDE // 2).values
    batch, rows, columns, _ = cells.shape
    cells = cells.reshape(batch, rows * columns, -1, 3)
    colors, plain = cells.mean(2), jnp.exp(-cells.var(2).sum(-1) / PLAIN**2)
    apart = total((x[:, :, None] - x[:, None]) ** 2 for x in jnp.moveaxis(colors, 2, 0))
    ground = plain[:, None] * jnp.exp(-apart / ONE_GROUND**2)
    down, across = jnp.divmod(jnp.arange(rows * columns), columns)
    distances = jnp.hypot(down[:, None] - down, across[:, None] - across)
    depth = jnp.log1p(jnp.where(ground < 0.2, distances, jnp.inf).min(-1).clip(0, DEEPEST))
    ring = ground * jnp.exp(-(((depth[:, :, None] - depth[:, None]) / RING) ** 2))
    near, far = (
        x / (x.sum(-1, keepdims=True) + 1e-6) for x in (ring, ground * depth[:, None] ** 2)
    )
    tones = Framed(result).averaged(STRIDE).values.reshape(batch, -1, 3)
    glow = jnp.sqrt((((near - far) @ tones) ** 2).mean(-1) + 1e-5)
    return (plain * ground.mean(-1) * glow).mean(1)

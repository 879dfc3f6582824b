"""Takes out the part of a plain ground's tone that follows the distance from its edge."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import ndimage

from stylemixer_jax.brushwork.bands import Picture
from stylemixer_jax.fusion.kmeans import kmeans, squared_distances

# A difference between neighbours that makes an edge, and one that makes another ground.
EDGE_STEP, GROUND_STEP = 0.03, 0.12
GROUNDS = 6
# Distances from the nearest edge, in cells of the grid. The last rings set a ground's tone.
RINGS = (0, 1.5, 4, 8, 14, 20)
TRUST = (0, 0, 0, 0.02, 0.2, 1)
# Tones are compared within about this many cells.
REACH = 12


class Rings(NamedTuple):
    """Each cell's share in each ring of each ground. A cell amid detail has none."""

    shares: Float[Array, "grounds rings rows columns"]

    def halo(self, picture: Picture) -> Picture:
        _, _, rows, columns = self.shares.shape
        down, across = _nearness(rows), _nearness(columns)
        cells = jnp.moveaxis(
            jnp.dstack(
                [jax.image.resize(picture, (rows, columns, 3), "linear"), jnp.ones((rows, columns))]
            ),
            2,
            0,
        )
        sums = down @ (self.shares[:, :, None] * cells) @ across.T
        far = jnp.einsum("grcyx,r->gcyx", sums, jnp.array(TRUST))[:, None]
        own, tone = (x[:, :, :3] / (x[:, :, 3:] + 1e-9) for x in (sums, far))
        # A ground with no part far from an edge has nothing to compare with.
        excess = (own - tone) * far[:, :, 3:] / (far[:, :, 3:] + 0.5)
        spread = _between(rows) @ excess @ _between(columns).T
        halo = jnp.moveaxis((self.shares[:, :, None] * spread).sum((0, 1)), 0, 2)
        return jax.image.resize(halo, picture.shape, "linear")


def find_rings(
    cells: Float[np.ndarray, "rows columns channels"], valid: Float[np.ndarray, "rows columns"]
) -> Rings:
    """`cells` holds what tells grounds apart: the photo's colours and the paintings' weights."""
    steps = ndimage.morphological_gradient(
        cells, footprint=ndimage.generate_binary_structure(2, 1)[..., None]
    )
    plain = steps.max(-1) < 2 * EDGE_STEP
    distance = ndimage.distance_transform_edt(plain) if not plain.all() else 0 * valid
    # A halo is brightest right at the edge, where only its colour says which ground a cell is.
    reached = ndimage.binary_dilation(plain, np.ones((3, 3)))
    ring = np.interp(distance, RINGS, np.arange(len(RINGS)))
    rings = np.maximum(1 - np.abs(ring - np.arange(len(RINGS))[:, None, None]), 0) * reached * valid
    return Rings(
        _grounds(cells, np.float32(distance * valid + 1e-6))[:, None] * rings.astype(np.float32)
    )


@jax.jit
def _grounds(
    cells: Float[Array, "rows columns channels"], weight: Float[Array, "rows columns"]
) -> Float[Array, "grounds rows columns"]:
    points = cells.reshape(weight.size, -1)
    centres = kmeans(points[::7], weight.ravel()[::7], GROUNDS, jax.random.key(0))
    likeness = jnp.exp(-squared_distances(points, centres) / GROUND_STEP**2)
    return (likeness / (likeness.sum(1, keepdims=True) + 0.01)).T.reshape(-1, *weight.shape)


def _nodes(cells: int) -> Float[np.ndarray, " nodes"]:
    return np.arange(0, cells + REACH / 2, REACH / 2)


def _nearness(cells: int) -> Float[np.ndarray, "nodes cells"]:
    """With long tails, so that a narrow gap takes its tone from the open ground further off."""
    return np.float32(1 + ((_nodes(cells)[:, None] - np.arange(cells)) / REACH) ** 2) ** -1.5


def _between(cells: int) -> Float[np.ndarray, "cells nodes"]:
    return np.float32(1 - np.abs(np.arange(cells)[:, None] - _nodes(cells)) / (REACH / 2)).clip(0)

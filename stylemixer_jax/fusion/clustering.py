"""Cuts a feature map into regions of like things that lie near each other."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.fusion.kmeans import kmeans, squared_distances

# K-means runs from this many seedings and keeps the tightest, so that the seed matters little.
RESTARTS = 8


class Clustering(NamedTuple):
    clusters: int
    loc_weight: float
    seed: int

    def distances(
        self,
        parts: Sequence[tuple[Float[np.ndarray, "rows columns _"], float]],
        valid: Float[np.ndarray, "rows columns"],
    ) -> Float[np.ndarray, "clusters rows columns"]:
        points = region_points(parts, valid, self.loc_weight)
        return np.asarray(region_distances(points, valid, self.clusters, self.seed))


@functools.partial(jax.jit, static_argnames="clusters")
def region_distances(
    points: Float[Array, "height width dims"],
    valid: Float[Array, "height width"],
    clusters: int,
    seed: int,
) -> Float[Array, "clusters height width"]:
    """Each position's squared distance from each region's centre. The nearest is its region."""
    points, weights = points.reshape(valid.size, -1), valid.ravel()

    def attempt(key: Array) -> Float[Array, "points clusters"]:
        return squared_distances(points, kmeans(points, weights, clusters, key))

    distances = jax.lax.map(attempt, jax.random.split(jax.random.key(seed), RESTARTS))
    return distances[(distances.min(2) @ weights).argmin()].T.reshape(clusters, *valid.shape)


@jax.jit
def region_points(
    parts: Sequence[tuple[Float[Array, "height width _"], float]],
    valid: Float[Array, "height width"],
    loc_weight: float,
) -> Float[Array, "height width dims"]:
    """Weighted kinds of feature, then coordinates, each first scaled to a total variance of 1.

    Position therefore counts the same at any resolution, and beside features of any kind.
    """
    share = valid / jnp.maximum(valid.sum(), 1e-12)

    def standardized(x: Float[Array, "height width dims"]) -> Float[Array, "height width dims"]:
        size = (share * (x**2).sum(-1)).sum()
        x -= (share[..., None] * x).sum((0, 1))
        # On a flat picture the floor keeps rounding noise from being blown up into regions.
        return x * jax.lax.rsqrt((share * (x**2).sum(-1)).sum() + 1e-6 * size + 1e-12)

    coordinates = jnp.moveaxis(jnp.indices(valid.shape, jnp.float32), 0, -1)
    return jnp.dstack([w * standardized(x) for x, w in (*parts, (coordinates, loc_weight))])

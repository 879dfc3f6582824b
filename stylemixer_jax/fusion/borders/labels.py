"""Measures and converts maps that give each pixel a label."""

import functools
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy import ndimage, sparse

from stylemixer_jax.fusion.borders.evidence import SQUARE

Labels: TypeAlias = Int[np.ndarray, "height width"]
MIDDLES = np.s_[SQUARE // 2 :: SQUARE, SQUARE // 2 :: SQUARE]


def square_shares(labels: Labels, count: int) -> Float[np.ndarray, "count down across"]:
    """One-hot, by the label in the middle of each square."""
    return (labels[MIDDLES] == np.arange(count)[:, None, None]).astype(np.float32)


def new_specks(
    area: Bool[np.ndarray, "height width"], former: Bool[np.ndarray, "height width"], size: float
) -> Bool[np.ndarray, "height width"]:
    """The parts of `area` that are under `size` pixels, and wholly outside `former`."""
    parts, _ = ndimage.label(area)
    is_speck = np.bincount(parts.ravel()) < size
    is_speck[parts[former]] = False
    return area & is_speck[parts]


def nearest_regions(
    shares: Float[np.ndarray, "regions down across"], among: Bool[np.ndarray, " regions"]
) -> Int[np.ndarray, "down across"]:
    """For each square, the nearest of some of the regions."""
    nearest = ndimage.distance_transform_edt(
        ~shares[among].any(0), return_distances=False, return_indices=True
    )
    return np.flatnonzero(among)[shares[among].argmax(0)[tuple(nearest)]]


def overlap_counts(first: Labels, second: Labels) -> sparse.csr_array:
    """How many pixels each part of one partition has in common with each part of another."""
    return sparse.csr_array((np.ones(first.size, np.float32), (first.ravel(), second.ravel())))


@functools.partial(jax.jit, static_argnames="count")
def softened(labels: Int[Array, "height width"], count: int) -> Float[Array, "count height width"]:
    """Each pixel's shares in the regions. They sum to 1, and are 0 or 1 but at borders."""
    x = jax.nn.one_hot(jnp.pad(labels, 1, mode="edge"), count, axis=0)
    x = x[:, :-2] + 3 * x[:, 1:-1] + x[:, 2:]
    x = x[..., :-2] + 3 * x[..., 1:-1] + x[..., 2:]
    # A tie between regions would be left to the order of their styles.
    x *= 1 + 1e-3 * jnp.arange(count)[:, None, None]
    return x / x.sum(0)

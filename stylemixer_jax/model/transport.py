"""Gives one feature map the mean and covariance of another, moving it as little as possible."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.model.statistics import channel_covariance, channel_mean

Matrices: TypeAlias = Float[Array, "batch channels channels"]

# This share of the average variance is added in every direction, so that noise is not blown up.
VARIANCE_FLOOR = 0.03


def transport(x: Maps, valid: Planes | None, target: Maps, target_valid: Planes | None) -> Maps:
    """The optimal transport between two Gaussians, which is linear (Olkin and Pukelsheim, 1982)."""
    have, want = channel_covariance(x, valid), channel_covariance(target, target_valid)
    average = jnp.einsum("bii->b", have + want)[:, None, None] / (2 * x.shape[-1])
    floor, identity = VARIANCE_FLOOR * average + 1e-8, jnp.eye(x.shape[-1])
    with jax.default_matmul_precision("highest"):
        factor = jnp.linalg.cholesky(have / floor + identity)
        inverse = jnp.linalg.inv(factor)
        matrix = inverse.mT @ _root(factor.mT @ (want / floor + identity) @ factor) @ inverse
    moved = jnp.einsum("byxc,bcd->byxd", x - channel_mean(x, valid), matrix)
    return (moved + channel_mean(target, target_valid)).astype(x.dtype)


@jax.custom_jvp
def _root(matrix: Matrices) -> Matrices:
    """The square root of symmetric matrices with no eigenvalue below 1."""
    roots, vectors = _spectrum(matrix)
    return vectors * roots @ vectors.mT


@_root.defjvp
def _root_jvp(primals: tuple[Matrices], tangents: tuple[Matrices]) -> tuple[Matrices, Matrices]:
    """`eigh`'s own derivative divides by differences of eigenvalues, and many here are equal."""
    roots, vectors = _spectrum(*primals)
    change = vectors.mT @ tangents[0] @ vectors / (roots + roots.mT)
    return vectors * roots @ vectors.mT, vectors @ change @ vectors.mT


def _spectrum(matrix: Matrices) -> tuple[Float[Array, "batch 1 channels"], Matrices]:
    values, vectors = jnp.linalg.eigh(matrix)
    return jnp.sqrt(jnp.maximum(values, 1))[:, None], vectors

"""Gives one feature map the mean and covariance of another, moving it as little as possible."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.model.statistics import channel_covariance, channel_mean

type Matrices = Float[Array, "batch channels channels"]

# This share of the average variance is added in every direction, so that noise is not blown up.
VARIANCE_FLOOR = 0.03
# Long steps bring the weakest directions up to the strongest, and plain ones then converge.
STEP_LENGTHS = (1.6,) * 10 + (1.0,) * 5


def transport(x: Maps, valid: Planes | None, target: Maps, target_valid: Planes | None) -> Maps:
    """The optimal transport between two Gaussians, which is linear (Olkin and Pukelsheim, 1982)."""
    have, want = channel_covariance(x, valid), channel_covariance(target, target_valid)
    average = jnp.einsum("bii->b", have + want)[:, None, None] / (2 * x.shape[-1])
    floor, identity = VARIANCE_FLOOR * average + 1e-8, jnp.eye(x.shape[-1])
    matrix = carrying(have / floor + identity, want / floor + identity)
    moved = jnp.einsum("byxc,bcd->byxd", x - channel_mean(x, valid), matrix)
    return (moved + channel_mean(target, target_valid)).astype(x.dtype)


def carrying(have: Matrices, want: Matrices) -> Matrices:
    """The symmetric T for which T·have·T = want, by coupled Newton-Schulz steps (Higham, 1997).

    Unlike an eigendecomposition, these have a finite gradient where eigenvalues are equal.
    """

    def step(pair: tuple[Matrices, Matrices], length: Array) -> tuple[tuple[Array, Array], None]:
        forth, back = pair
        correction = length * (3 * jnp.eye(have.shape[-1]) - length**2 * back @ forth) / 2
        return (forth @ correction, correction @ back), None

    with jax.default_matmul_precision("highest"):
        size = jnp.sqrt(jnp.linalg.matrix_norm(have @ want, keepdims=True))
        return jax.lax.scan(step, (want / size, have / size), jnp.array(STEP_LENGTHS))[0][0]

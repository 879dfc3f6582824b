"""Whole-picture channel statistics, in float32, over the positions that count."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps, Planes


class Moments(NamedTuple):
    mean: Float[Array, "batch 1 1 channels"]
    deviation: Float[Array, "batch 1 1 channels"]


def channel_mean(x: Maps, valid: Planes | None = None) -> Float[Array, "batch 1 1 channels"]:
    x = x.astype(jnp.float32)
    if valid is not None:
        x = x * valid[..., None]
    return x.sum((1, 2), keepdims=True) / jnp.maximum(_count(x, valid), 1e-6)


def moments(x: Maps, valid: Planes | None = None) -> Moments:
    """The mean and the unbiased deviation. A single position has variance 0, not NaN."""
    mean = channel_mean(x, valid)
    count = _count(x, valid)
    variance = channel_mean((x - mean) ** 2, valid) * count / jnp.maximum(count - 1, 1)
    return Moments(mean, jnp.sqrt(variance + 1e-5))


def channel_covariance(
    x: Maps, valid: Planes | None = None
) -> Float[Array, "batch channels channels"]:
    x = x - channel_mean(x, valid)
    share = (1 if valid is None else valid[..., None]) / jnp.maximum(_count(x, valid), 1e-6)
    return jnp.einsum("byxc,byxd->bcd", share * x, x, precision="highest")


def normalize(x: Maps, by: Moments) -> Maps:
    return ((x - by.mean) / by.deviation).astype(x.dtype)


def _count(x: Maps, valid: Planes | None) -> Float[Array, "batch 1 1 1"] | int:
    return x.shape[1] * x.shape[2] if valid is None else valid.sum((1, 2))[:, None, None, None]

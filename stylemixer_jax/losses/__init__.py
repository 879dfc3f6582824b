"""Pure functions of features and pixels. Each gives one float32 value per picture."""

from collections.abc import Iterable

import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Maps

type PerPicture = Float[Array, " batch"]


def squared_error(a: Maps, b: Maps) -> PerPicture:
    return ((a.astype(jnp.float32) - b.astype(jnp.float32)) ** 2).mean((1, 2, 3))


def total(terms: Iterable[PerPicture]) -> PerPicture:
    return jnp.asarray(sum(terms))

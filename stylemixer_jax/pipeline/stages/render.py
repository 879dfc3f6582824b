"""Render: decodes the assigned styles onto the canvas."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.encoding import Encoding, Merged
from stylemixer_jax.model.network import faded, weakened
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.planes import Pixels, Plane, Size, padded, to_grid, to_pixels


def decode(
    engine: Engine, photo: Encoding, size: Size, merged: Merged, own: Merged | None, alpha: float
) -> Pixels:
    """`own` is the photo merged with itself, which only a strength below 1 needs."""
    merged = merged if own is None else weakened(merged, own, alpha)
    return engine.decode(merged, photo.inside)[: size[1], : size[0]]


def join_features(
    maps: Sequence[Merged], weights: Sequence[Plane], own: Merged | None, alphas: Sequence[float]
) -> Merged:
    if own is not None:
        maps = [weakened(x, own, alpha) for x, alpha in zip(maps, alphas, strict=True)]
    return _weighted_sum(
        maps, [padded(to_grid(x), maps[0].features.shape[1:3], "edge") for x in weights]
    )


def join_pixels(layers: Sequence[Pixels], weights: Sequence[Plane]) -> Pixels:
    if len(layers) == 1:
        return layers[0]
    # Summed in float64, so that the order of the styles cannot show in the rounding.
    pairs = zip(layers, weights, strict=True)
    return to_pixels(sum(weight[..., None].astype(float) * layer for layer, weight in pairs))


def fade(painted: Pixels, photo: Pixels, copy: Pixels, alpha: Plane) -> Pixels:
    """`copy` is the network's own of the photo."""
    return to_pixels(255 * faded(painted / 255, photo / 255 - copy / 255, alpha[..., None]))


@jax.jit
def _weighted_sum(maps: Sequence[Merged], weights: list[Float[Array, "height width"]]) -> Merged:
    def total(*parts: Array) -> Array:
        weighted = (x * weight[..., None] for x, weight in zip(parts, weights, strict=True))
        return jnp.asarray(sum(weighted), parts[0].dtype)

    return jax.tree.map(total, *maps)

"""The paper's losses (Section 4.1), and three more. Each gives one float32 value per picture."""

from collections.abc import Iterable
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import LEVELS, Features, Images, Level, Maps
from stylemixer_jax.model.encoding import STRIDE
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.model.statistics import channel_mean, moments
from stylemixer_jax.training.config import Contextual, Losses

PerPicture: TypeAlias = Float[Array, " batch"]

CONTENT_LEVELS: tuple[Level, ...] = ("relu3_1", "relu4_1", "relu5_1")
# Keeps a pair that is alike to begin with from outweighing the others.
MIN_STYLE_DISTANCE = 0.02
# A mesh is looked for in this many areas along each side, since each may have its own.
MESH_AREAS = 3


def content_loss(result: Features, content: Features, floor: float = 0) -> PerPicture:
    """L_c: the distance between channel-wise normalised features."""

    def normalized(x: Maps) -> Maps:
        mean, deviation = moments(x)
        return (x - mean) / (jnp.sqrt(deviation**2 + floor) + 1e-6)

    return _total(_mse(normalized(result[lv]), normalized(content[lv])) for lv in CONTENT_LEVELS)


def style_loss(result: Features, style: Features) -> PerPicture:
    """L_s: the distances between channel means and between channel deviations."""
    return _total(_moment_distance(result[level], style[level]) for level in LEVELS)


def relative_style_loss(result: Features, style: Features, content: Features) -> PerPicture:
    """L_s unsquared, with each level as a share of the photo's own distance from the painting."""

    def share(level: Level) -> PerPicture:
        left, at_first = (_moment_distance(x[level], style[level]) for x in (result, content))
        return jnp.sqrt((left + 1e-6) / (at_first + MIN_STYLE_DISTANCE))

    return _total(map(share, LEVELS))


def contextual_loss(result: Features, style: Features, config: Contextual) -> PerPicture:
    """L_cx (Eq. 7): how distinctly the features of result and style find a match in each other."""

    def at_level(level: Level) -> PerPicture:
        centre = channel_mean(style[level])
        rows, columns = _directions(result[level] - centre), _directions(style[level] - centre)
        distance = 1 - jnp.einsum("bic,bjc->bij", rows, columns, precision="highest")
        # Rounding can take a perfect match below 0, and the divisor to 0 with it.
        distance = jnp.maximum(distance, 0)
        relative = distance / (distance.min(-1, keepdims=True) + 1e-5)
        affinity = jax.nn.softmax((1 - relative) / config.bandwidth)
        return -jnp.log(affinity.max(1 if config.maximum_over == "result" else 2).mean(-1))

    return _total(map(at_level, config.levels))


def variation_loss(result: Images) -> PerPicture:
    """The mean absolute difference between neighbours, down plus across."""
    steps = (jnp.diff(result.astype(jnp.float32), axis=axis) for axis in (1, 2))
    return _total(jnp.abs(x).mean((1, 2, 3)) for x in steps)


def mesh_loss(result: Images) -> PerPicture:
    """The variation that repeats with the decoder's stride. Strokes average out; a mesh stays."""

    def along(axis: int) -> PerPicture:
        steps = Framed(jnp.diff(result.astype(jnp.float32), axis=axis)).cells(STRIDE).values
        areas = (len(steps), MESH_AREAS, MESH_AREAS, steps.shape[-1])
        return jnp.abs(jax.image.resize(steps, areas, "linear")).mean((1, 2, 3))

    return along(1) + along(2)


def identity_loss(
    copy: Images, original: Images, copy_features: Features, features: Features, weights: Losses
) -> PerPicture:
    """One picture's half of L_identity (Eq. 8), with its two weights."""
    loss = weights.identity_pixels * _mse(copy, original)
    if weights.identity_features:
        distances = (_mse(copy_features[lv], features[lv]) for lv in weights.identity_levels)
        loss += weights.identity_features * _total(distances)
    return loss


def _moment_distance(a: Maps, b: Maps) -> PerPicture:
    return _total(map(_mse, moments(a), moments(b)))


def _directions(x: Maps) -> Float[Array, "batch positions channels"]:
    x = x.reshape(len(x), -1, x.shape[-1])
    # The floor keeps the root's gradient finite where a feature is flat.
    length = jnp.sqrt(jnp.maximum((x * x).sum(-1, keepdims=True), 1e-12))
    return x / (length + 1e-5)


def _mse(a: Maps, b: Maps) -> PerPicture:
    return ((a.astype(jnp.float32) - b.astype(jnp.float32)) ** 2).mean((1, 2, 3))


def _total(terms: Iterable[PerPicture]) -> PerPicture:
    return jnp.asarray(sum(terms))

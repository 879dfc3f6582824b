"""The paper's losses (Section 4.1), which compare the encoder's features of two pictures."""

from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.losses import PerPicture, squared_error, total
from stylemixer_jax.losses.nearest import nearest
from stylemixer_jax.model.arrays import LEVELS, Features, Level, Maps
from stylemixer_jax.model.statistics import channel_mean, moments
from stylemixer_jax.schema import Positive, Settings

DEEP_LEVELS: tuple[Level, ...] = ("relu3_1", "relu4_1", "relu5_1")
# Odd, so that every place within the decoder's cells gets its turn.
NEAREST_STRIDES: dict[Level, int] = {"relu1_1": 7, "relu2_1": 3, "relu3_1": 1, "relu4_1": 1}
# Keeps a pair that is alike to begin with from outweighing the others.
MIN_STYLE_DISTANCE = 0.02


class Contextual(Settings, frozen=True):
    """Where the paper and its authors' code differ. The defaults are the code's."""

    levels: tuple[Level, ...] = ("relu3_1", "relu4_1")  # The paper: relu2_1 to relu4_1.
    bandwidth: Positive = 0.2  # The paper: 0.1.
    maximum_over: Literal["result", "style"] = "result"  # The paper: style.


def content_loss(result: Features, content: Features, floor: float = 0) -> PerPicture:
    """L_c: the distance between channel-wise normalised features."""

    def normalized(x: Maps) -> Maps:
        mean, deviation = moments(x)
        return (x - mean) / (jnp.sqrt(deviation**2 + floor) + 1e-6)

    return total(squared_error(normalized(result[x]), normalized(content[x])) for x in DEEP_LEVELS)


def style_loss(result: Features, style: Features) -> PerPicture:
    """L_s: the distances between channel means and between channel deviations."""
    return total(_moment_distance(result[level], style[level]) for level in LEVELS)


def relative_style_loss(result: Features, style: Features, content: Features) -> PerPicture:
    """L_s unsquared, with each level as a share of the photo's own distance from the painting."""

    def share(level: Level) -> PerPicture:
        left, at_first = (_moment_distance(x[level], style[level]) for x in (result, content))
        return jnp.sqrt((left + 1e-6) / (at_first + MIN_STYLE_DISTANCE))

    return total(map(share, LEVELS))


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

    return total(map(at_level, config.levels))


def nearest_loss(result: Features, style: Features) -> PerPicture:
    """The cosine distances from the result's positions to their nearest in the style, and back."""

    def both_ways(rows: Float[Array, "positions channels"], columns: Array) -> Float[Array, ""]:
        forth, back = nearest(*jax.lax.stop_gradient((rows, columns)))
        return 2 - (rows * columns[forth]).sum(1).mean() - (rows[back] * columns).sum(1).mean()

    def at_level(level: Level, stride: int) -> PerPicture:
        centre = channel_mean(style[level])
        maps = (x[level][:, ::stride, ::stride] - centre for x in (result, style))
        return jax.vmap(both_ways)(*map(_directions, maps))

    return total(at_level(*x) for x in NEAREST_STRIDES.items()) / len(NEAREST_STRIDES)


def identity_loss(copy: Features, original: Features, levels: tuple[Level, ...]) -> PerPicture:
    """The features' part of L_identity (Eq. 8). The pixels' part is their `squared_error`."""
    return total(squared_error(copy[level], original[level]) for level in levels)


def _moment_distance(a: Maps, b: Maps) -> PerPicture:
    return total(map(squared_error, moments(a), moments(b)))


def _directions(x: Maps) -> Float[Array, "batch positions channels"]:
    x = x.reshape(len(x), -1, x.shape[-1])
    # The floor keeps the root's gradient finite where a feature is flat.
    length = jnp.sqrt(jnp.maximum((x * x).sum(-1, keepdims=True), 1e-12))
    return x / (length + 1e-5)

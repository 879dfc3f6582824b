"""What speaks for each region at each place in a photo, and against a border there."""

from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.fusion.kmeans import kmeans, squared_distances

# Evidence is gathered in squares of this many pixels a side.
SQUARE = 4
Squares: TypeAlias = Float[Array, "regions down across"]

# Luma, and chroma at double weight: things differ in hue, while shading changes brightness.
TO_OPPONENT = np.array([[0.3, 0.59, 0.11], [-0.34, -0.66, 1.0], [1.0, -0.84, -0.16]], np.float32)
# In those units: a difference that makes another colour, and one that makes an edge.
COLOR_STEP, EDGE_STEP = 0.05, 0.03
PALETTE_SIZE = 64
# How far, in tokens, a coarse region's claim reaches past its border, and fades inside it.
BLUR = 1.5
# Keeps the regression on tokens from learning the present border by heart.
RIDGE = 10.0


class Evidence(NamedTuple):
    nearness: Squares
    swatches: Float[Array, "squares palette"]
    centred_tokens: Float[Array, "rows columns channels"]
    # From 0 to 1. A token of plain colour says more about its neighbours than about itself.
    detail: Float[Array, "down across"]


class Weights(NamedTuple):
    nearness: float
    color: float
    tokens: float


@jax.jit
def survey(
    distances: Float[Array, "regions rows columns"],
    tokens: Float[Array, "rows columns channels"],
    pixels: UInt8[Array, "height width 3"],
) -> tuple[Float[Array, "2 height width"], Squares, Evidence]:
    """The prices of a border below and right of each pixel, the coarse regions, and evidence."""
    height, width, _ = pixels.shape
    colors = jnp.einsum("dc,yxc->dyx", TO_OPPONENT, pixels / 255, precision="highest")

    def in_squares(x: Array) -> Array:
        return jax.image.resize(x, (len(x), height // SQUARE, width // SQUARE), "linear")

    steps = (jnp.diff(colors, axis=i, append=colors.take(np.array([-1]), i)) for i in (1, 2))
    contrast = jnp.stack([sum(x**2) for x in steps])
    # Amid texture, an edge has to be stronger to count.
    texture = jax.image.resize(_blur(in_squares(contrast).mean(0), 1), (height, width), "linear")
    prices = 0.05 + 1 / (1 + contrast / (EDGE_STEP**2 + texture / 2))

    points = in_squares(colors).reshape(3, -1).T
    palette = kmeans(points[::13], jnp.ones(len(points[::13])), PALETTE_SIZE, jax.random.key(0))
    swatches = jax.nn.softmax(-squared_distances(points, palette) / COLOR_STEP**2)
    cells = jax.nn.softmax(-10 * distances, axis=0)
    detail = _blur(in_squares(contrast.mean(0, keepdims=True).clip(max=4 * EDGE_STEP**2))[0], 0.7)
    evidence = Evidence(
        in_squares(_blur(cells, BLUR)),
        swatches,
        tokens - tokens.mean((0, 1)),
        detail / (detail + EDGE_STEP**2 / 2),
    )
    return prices, in_squares(cells), evidence


@jax.jit
def gains(evidence: Evidence, shares: Squares, weights: Weights) -> Squares:
    """How well each square suits each region, by the colours and tokens of its `shares`."""
    counts = shares.reshape(len(shares), -1) @ evidence.swatches + 1
    likelihood = counts / counts.sum(1, keepdims=True)
    by_color = (likelihood / likelihood.sum(0) @ evidence.swatches.T).reshape(shares.shape)
    return (
        weights.nearness * jnp.log(evidence.nearness + 0.01)
        + weights.color * jnp.log(by_color + 0.01)
        + weights.tokens * evidence.detail * _by_tokens(evidence.centred_tokens, shares)
    )


def _by_tokens(tokens: Float[Array, "rows columns channels"], shares: Squares) -> Squares:
    """The shares as a linear function of tokens has them. A token astride a border gets half."""
    cells = jax.image.resize(shares, (len(shares), *tokens.shape[:2]), "linear")
    x, mean = tokens.reshape(cells[0].size, -1), cells.mean((1, 2), keepdims=True)
    targets = (cells - mean).reshape(len(cells), -1) @ x
    slopes, _ = jax.scipy.sparse.linalg.cg(lambda w: w @ x.T @ x + RIDGE * w, targets, maxiter=12)
    fitted = (slopes @ x.T).reshape(cells.shape) + mean
    return jax.image.resize(fitted, shares.shape, "cubic").clip(0, 1)


def _blur(
    x: Float[Array, "... height width"], deviation: float
) -> Float[Array, "... height width"]:
    def gaussian(size: int) -> Float[np.ndarray, "size size"]:
        weights = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(size)) / deviation) ** 2)
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    return gaussian(x.shape[-2]) @ x @ gaussian(x.shape[-1]).T

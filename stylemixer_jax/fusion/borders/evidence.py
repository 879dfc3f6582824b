"""What speaks for each region at each place in a photo, and against a border there.

The weights were tuned on collages and outlined photos; docs/method.md has the checks.
"""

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
# How far, in tokens, a region's claim reaches past its border, and fades inside it.
BLUR = 1.5
# Keeps the regression on tokens from learning the present border by heart.
RIDGE = 10.0


class Evidence(NamedTuple):
    palette: Float[Array, "palette 3"]
    swatches: Float[Array, "down across palette"]
    centred_tokens: Float[Array, "rows columns channels"]
    # From 0 to 1. A token of plain colour says more about its neighbours than about itself.
    detail: Float[Array, "down across"]


@jax.jit
def survey(
    tokens: Float[Array, "rows columns channels"], pixels: UInt8[Array, "height width 3"]
) -> tuple[Float[Array, "2 height width"], Evidence]:
    """The prices of a border below and right of each pixel, and the evidence."""
    height, width, _ = pixels.shape
    colors = jnp.einsum("dc,yxc->dyx", TO_OPPONENT, pixels / 255, precision="highest")
    grid = height // SQUARE, width // SQUARE

    steps = (jnp.diff(colors, axis=i, append=colors.take(np.array([-1]), i)) for i in (1, 2))
    contrast = jnp.stack([sum(x**2) for x in steps])
    # Amid texture, an edge has to be stronger to count.
    texture = _resized(_blur(_resized(contrast, grid).mean(0), 1), (height, width))
    prices = 0.05 + 1 / (1 + contrast / (EDGE_STEP**2 + texture / 2))

    points = _resized(colors, grid).reshape(3, -1).T
    palette = kmeans(points[::13], jnp.ones(len(points[::13])), PALETTE_SIZE, jax.random.key(0))
    swatches = jax.nn.softmax(-squared_distances(points, palette) / COLOR_STEP**2)
    detail = _blur(_resized(contrast.mean(0).clip(max=4 * EDGE_STEP**2), grid), 0.7)
    return prices, Evidence(
        palette,
        swatches.reshape(*grid, -1),
        tokens - tokens.mean((0, 1)),
        detail / (detail + EDGE_STEP**2 / 2),
    )


@jax.jit
def region_gains(
    evidence: Evidence, distances: Float[Array, "regions rows columns"]
) -> tuple[Squares, Squares]:
    """The coarse regions' shares of each square, and how well it suits them by place and colour."""
    cells, grid = jax.nn.softmax(-10 * distances, axis=0), evidence.detail.shape
    shares = _resized(cells, grid)
    spectra = _normalized(_color_counts(evidence, shares), 1)
    by_color = _by_color(evidence, _normalized(spectra, 0))
    return shares, 0.55 * _log(_resized(_blur(cells, BLUR), grid)) + 0.73 * _log(by_color)


@jax.jit
def style_gains(
    evidence: Evidence, shares: Squares, confidence: Float[Array, "styles rows columns"]
) -> Squares:
    """How well each square suits each style, by what its present `shares` hold."""
    grid = evidence.detail.shape
    cells = _resized(shares, confidence.shape[1:])
    nearness = _resized(_blur(cells, BLUR), grid)
    return (
        2.2 * evidence.detail * _resized(_by_tokens(evidence, cells), grid, "cubic").clip(0, 1)
        + 0.75 * _resized(confidence, grid, "cubic")
        # Halos and gaps lie near a border, so colours are learned far from one.
        + _by_telling_colors(evidence, shares * nearness**4, shares)
        # Tokens and colours were learned from the present borders, and favour them.
        - 0.1 * _log(nearness)
    )


def _by_telling_colors(evidence: Evidence, cores: Squares, shares: Squares) -> Squares:
    """Colour counts where the photo is plain, or where the styles' cores share few colours."""
    counts = _color_counts(evidence, cores)
    spectra = _normalized(counts, 1)
    odds = _normalized(spectra, 0)
    trust = (((spectra * odds).sum(1) - 0.83) / 0.07).clip(0, 1)
    # Grass between legs: a colour that one style has much of, and nearly to itself.
    likeness = jnp.exp(-squared_distances(evidence.palette, evidence.palette) / 0.12**2)
    plenty = _by_color(evidence, trust[:, None] * spectra @ likeness)
    backdrop = plenty * _by_color(evidence, _normalized(counts, 0)) ** 16
    weight = 0.15 * (1 - evidence.detail) + 0.12 * jnp.tensordot(trust, shares, 1)
    return weight * _log(_by_color(evidence, odds)) + 10 * backdrop


def _color_counts(evidence: Evidence, shares: Squares) -> Float[Array, "regions palette"]:
    return jnp.tensordot(shares, evidence.swatches, 2) + 1


def _by_color(evidence: Evidence, values: Float[Array, "regions palette"]) -> Squares:
    return jnp.einsum("rp,yxp->ryx", values, evidence.swatches)


def _by_tokens(
    evidence: Evidence, cells: Float[Array, "styles rows columns"]
) -> Float[Array, "styles rows columns"]:
    """The shares as a linear function of tokens has them. A token astride a border gets half."""
    x, mean = evidence.centred_tokens.reshape(cells[0].size, -1), cells.mean((1, 2), keepdims=True)
    targets = (cells - mean).reshape(len(cells), -1) @ x
    slopes, _ = jax.scipy.sparse.linalg.cg(lambda w: w @ x.T @ x + RIDGE * w, targets, maxiter=12)
    return (slopes @ x.T).reshape(cells.shape) + mean


def _normalized(x: Array, axis: int) -> Array:
    return x / x.sum(axis, keepdims=True)


def _log(share: Array) -> Array:
    """Floored, so that no one kind of evidence can forbid a region."""
    return jnp.log(share + 0.01)


def _resized(
    x: Float[Array, "... height width"], shape: tuple[int, ...], method: str = "linear"
) -> Float[Array, "... rows columns"]:
    return jax.image.resize(x, (*x.shape[:-2], *shape), method)


def _blur(
    x: Float[Array, "... height width"], deviation: float
) -> Float[Array, "... height width"]:
    def gaussian(size: int) -> Float[np.ndarray, "size size"]:
        weights = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(size)) / deviation) ** 2)
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    return gaussian(x.shape[-2]) @ x @ gaussian(x.shape[-1]).T

"""Moves the borders of coarse regions onto the photo's own edges.

A token covers many pixels, and tokens of plain background take on the look of an object nearby.
Either would paint a halo. So the pixels are shared out again: by nearness to each coarse region,
by the colours found in it, and by a price on borders that is low only along edges.
"""

import math
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.fusion.kmeans import kmeans, squared_distances

Shares: TypeAlias = Float[Array, "regions height width"]
Colors: TypeAlias = Float[Array, "3 height width"]

# Luma, and chroma at double weight: things differ in hue, while shading changes brightness.
TO_OPPONENT = np.array([[0.3, 0.59, 0.11], [-0.34, -0.66, 1.0], [1.0, -0.84, -0.16]], np.float32)

COARSE_PIXELS = 128 * 160
# How far, in cells, a region's claim reaches past its border, and fades inside it.
REACH = 1.5
PALETTE_SIZE = 64
# A difference in colour that counts as one, in the units of `TO_OPPONENT`.
COLOR_STEP = 0.05
COLOR_WEIGHT = 1.4
BORDER_PRICE = 10.0
ROUNDS, SOLVER_STEPS = 5, 30


@jax.jit
def follow_edges(
    distances: Float[Array, "regions rows columns"], pixels: Float[Array, "height width 3"]
) -> Shares:
    """Each pixel's shares in the regions. They sum to 1, and are 0 or 1 but at borders."""
    height, width, _ = pixels.shape
    colors = jnp.einsum("dc,yxc->dyx", TO_OPPONENT, pixels)
    scale = min(math.sqrt(COARSE_PIXELS / (height * width)), 1)

    def at(x: Array, scale: float) -> Array:
        size = (len(x), math.ceil(height * scale), math.ceil(width * scale))
        return jax.image.resize(x, size, "linear")

    cells = jax.nn.softmax(-10 * distances, axis=0)
    nearness = _blur(cells, REACH)
    shares = _segment(at(cells, scale), at(nearness, scale), at(colors, scale))
    shares = _sharpen(at(shares, scale**0.5), at(colors, scale**0.5), reaches=(1, 2, 4), times=3)
    return _sharpen(at(shares, 1), colors, reaches=(1, 3), times=1)


@jax.jit
def seam_lengths(
    shares: Shares, pixels: Float[Array, "height width 3"]
) -> Float[Array, "regions regions"]:
    """How many pixels of the border between each two regions run through plain colour."""
    step = 4
    labels = jax.nn.one_hot(shares.argmax(0)[::step, ::step], len(shares))
    colors = pixels[::step, ::step] @ TO_OPPONENT.T
    lengths = jnp.zeros((len(shares), len(shares)))
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        plain = jnp.exp(-((colors[a] - colors[b]) ** 2).sum(-1) / (COLOR_STEP / 2) ** 2)
        lengths += step * jnp.einsum("yxr,yxs,yx->rs", labels[a], labels[b], plain)
    return lengths + lengths.T


def _segment(shares: Shares, nearness: Shares, colors: Colors) -> Shares:
    """Alternates between learning each region's colours and finding the best borders."""
    points = colors.reshape(3, -1).T
    palette = kmeans(points[::13], jnp.ones(len(points[::13])), PALETTE_SIZE, jax.random.key(0))
    swatches = jax.nn.softmax(-squared_distances(points, palette) / COLOR_STEP**2)

    # Amid texture, an edge has to be stronger to count.
    contrast = (_gradient(colors) ** 2).sum(1, keepdims=True)
    texture = _blur(contrast.mean(0), 2)
    price = BORDER_PRICE * (0.05 + 1 / (1 + contrast / (COLOR_STEP**2 / 2 + texture / 4)))

    def improve(_: int, state: tuple[Shares, Array]) -> tuple[Shares, Array]:
        counts = state[0].reshape(len(shares), -1) @ swatches + 1
        likelihood = counts / counts.sum(1, keepdims=True)
        fit = (likelihood / likelihood.sum(0) @ swatches.T).reshape(shares.shape)
        gain = jnp.log(nearness + 0.01) + COLOR_WEIGHT * jnp.log(fit + 0.01)
        return _best_borders(gain, price, *state)

    return jax.lax.fori_loop(0, ROUNDS, improve, (shares, jnp.zeros((2, *shares.shape))))[0]


def _best_borders(
    gain: Shares, price: Float[Array, "2 1 height width"], shares: Shares, dual: Array
) -> tuple[Shares, Array]:
    """Maximises gain less priced border length, by Chambolle and Pock's primal-dual steps."""
    transposed = jax.linear_transpose(_gradient, shares)

    def step(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        logits, shares, ahead, dual = state
        dual += 2 * _gradient(ahead)
        dual /= jnp.maximum(jnp.hypot(*(dual / price)), 1)
        # A step on logits keeps the shares on the simplex; shrinking them keeps them finite.
        logits = (logits + 0.2 * (gain - transposed(dual)[0])) / 1.06
        updated = jax.nn.softmax(logits, axis=0)
        return logits, updated, 2 * updated - shares, dual

    start = (jnp.log(shares + 1e-3), shares, shares, dual)
    _, shares, _, dual = jax.lax.fori_loop(0, SOLVER_STEPS, step, start)
    return shares, dual


def _sharpen(shares: Shares, colors: Colors, reaches: tuple[int, ...], times: int) -> Shares:
    """Each pixel takes after those of its neighbours that have its colour."""
    margin = max(reaches)
    padding = ((0, 0), (margin, margin), (margin, margin))
    ring = np.array([(0, y - 1, x - 1) for y, x in np.ndindex(3, 3) if (y, x) != (1, 1)])
    corners = jnp.concatenate([reach * ring for reach in reaches]) + np.array([0, margin, margin])
    around = jnp.pad(colors, padding, mode="edge")

    def once(_: int, shares: Shares) -> Shares:
        padded = jnp.pad(shares, padding, mode="edge")

        def add(total: Shares, corner: Array) -> tuple[Shares, None]:
            a, b, c = (jax.lax.dynamic_slice(around, list(corner), colors.shape) - colors) ** 2
            likeness = (1 + (a + b + c) / COLOR_STEP**2) ** -2
            return total + likeness * jax.lax.dynamic_slice(
                padded, list(corner), shares.shape
            ), None

        total = jax.lax.scan(add, jnp.zeros_like(shares), corners)[0] ** 2
        return total / total.sum(0)

    return jax.lax.fori_loop(0, times, once, shares)


def _gradient(x: Float[Array, "planes height width"]) -> Float[Array, "2 planes height width"]:
    down, right = jnp.diff(x, axis=1, append=x[:, -1:]), jnp.diff(x, axis=2, append=x[:, :, -1:])
    return jnp.stack([down, right])


def _blur(
    x: Float[Array, "... height width"], deviation: float
) -> Float[Array, "... height width"]:
    def gaussian(size: int) -> Float[np.ndarray, "size size"]:
        weights = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(size)) / deviation) ** 2)
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    return gaussian(x.shape[-2]) @ x @ gaussian(x.shape[-1]).T

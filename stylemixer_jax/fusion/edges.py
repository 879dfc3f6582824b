"""Moves the borders of coarse regions onto the photo's own edges.

A token covers many pixels, and tokens of plain background take on the look of an object nearby.
Either would paint a halo. So the pixels are shared out again, by cuts that weigh what speaks for
each region against a price on borders that is low only along edges.
"""

import functools
import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8
from scipy import ndimage, sparse

from stylemixer_jax.fusion.cuts import expand
from stylemixer_jax.fusion.evidence import COLOR_STEP, SQUARE, TO_OPPONENT, Weights, gains, survey
from stylemixer_jax.fusion.fragments import ever_larger_fragments


class Round(NamedTuple):
    # Fragments of about 4 ** level pixels move as one.
    level: int
    # How far a border may move, in tokens.
    reach: float
    weights: Weights


ROUNDS = (
    # Colour takes back the halo, and then, with the halo's colours unlearned, the gaps in a thing.
    *[Round(3, 3.0, Weights(nearness=0.55, color=0.73, tokens=0))] * 2,
    # The tokens can now learn from regions that are nearly right.
    Round(3, 2.5, Weights(nearness=0.1, color=0.09, tokens=1.8)),
    Round(2, 0.4, Weights(nearness=0, color=0.09, tokens=1.8)),
)


def follow_edges(
    distances: Float[np.ndarray, "regions rows columns"],
    tokens: Float[np.ndarray, "rows columns channels"],
    pixels: UInt8[np.ndarray, "height width 3"],
) -> Float[np.ndarray, "regions height width"]:
    """Each pixel's shares in the regions. They sum to 1, and are 0 or 1 but at borders."""
    prices, shares, evidence = survey(distances, tokens, pixels)
    levels = list(itertools.islice(ever_larger_fragments(np.asarray(prices)), ROUNDS[0].level))
    shares, count, token_side = np.asarray(shares), len(shares), len(pixels) / len(tokens)
    squares = np.arange(shares[0].size).reshape(shares[0].shape).repeat(SQUARE, 0).repeat(SQUARE, 1)
    labels = shares.argmax(0).ravel()[squares]

    for level, reach, weights in ROUNDS:
        owners, borders = levels[level - 1]
        overlaps = _overlaps(owners, squares)
        window = 2 * math.ceil(reach * token_side / SQUARE) + 1
        near = ndimage.maximum_filter(shares == shares.max(0), (1, window, window))
        costs = -np.asarray(gains(evidence, shares, weights)) / token_side
        costs, allowed = (overlaps @ x.reshape(count, -1).T for x in (costs, near))
        chosen = expand(_overlaps(owners, labels).toarray().argmax(1), costs, borders, allowed > 0)
        members = np.eye(count, dtype=np.float32)[chosen]
        shares, labels = (members.T @ overlaps).reshape(shares.shape) / SQUARE**2, chosen[owners]
    return np.asarray(_softened(labels, count))


@jax.jit
def seam_lengths(
    shares: Float[Array, "regions height width"], pixels: UInt8[Array, "height width 3"]
) -> Float[Array, "regions regions"]:
    """How many pixels of the border between each two regions run through plain colour."""
    step = 4
    labels = jax.nn.one_hot(shares.argmax(0)[::step, ::step], len(shares))
    colors = pixels[::step, ::step] / 255 @ TO_OPPONENT.T
    lengths = jnp.zeros((len(shares), len(shares)))
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        plain = jnp.exp(-((colors[a] - colors[b]) ** 2).sum(-1) / COLOR_STEP**2)
        lengths += step * jnp.einsum("yxr,yxs,yx->rs", labels[a], labels[b], plain)
    return lengths + lengths.T


def _overlaps(
    first: Int[np.ndarray, "height width"], second: Int[np.ndarray, "height width"]
) -> sparse.csr_array:
    """How many pixels each part of one partition has in common with each part of another."""
    return sparse.csr_array((np.ones(first.size, np.float32), (first.ravel(), second.ravel())))


@functools.partial(jax.jit, static_argnames="count")
def _softened(labels: Int[Array, "height width"], count: int) -> Float[Array, "count height width"]:
    x = jax.nn.one_hot(jnp.pad(labels, 1, mode="edge"), count, axis=0)
    x = x[:, :-2] + 3 * x[:, 1:-1] + x[:, 2:]
    x = x[..., :-2] + 3 * x[..., 1:-1] + x[..., 2:]
    # A tie between regions would be left to the order of their styles.
    x *= 1 + 1e-3 * jnp.arange(count)[:, None, None]
    return x / x.sum(0)

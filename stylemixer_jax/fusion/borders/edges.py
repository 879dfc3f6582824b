"""Moves the borders of coarse regions onto the photo's own edges.

A token covers many pixels, and tokens of plain background take on the look of an object nearby.
Either would paint a halo. So the pixels are shared out again, by cuts that weigh what speaks for
each region against a price on borders that is low only along edges.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from scipy import ndimage

from stylemixer_jax.fusion.borders.cuts import expand
from stylemixer_jax.fusion.borders.evidence import (
    SQUARE,
    Squares,
    region_gains,
    style_gains,
    survey,
)
from stylemixer_jax.fusion.borders.fragments import ever_larger_fragments
from stylemixer_jax.fusion.borders.labels import (
    Labels,
    nearest_regions,
    new_specks,
    overlap_counts,
    square_shares,
)


class Cut(NamedTuple):
    # Fragments of about 4 ** level pixels move as one.
    level: int
    # How far a border may move, in tokens.
    reach: float


REGION_CUT = Cut(3, 3.0)
STYLE_CUTS = (Cut(3, 4.5), Cut(2, 3.0))
# A style that the cuts leave with less than this share of its area gets that area back.
LEAST_KEPT = 0.25
# An island of fewer tokens than this is more often a nose or an eye than a gap.
SPECK = 4


class Edges:
    """One photo's edges, and the cuts along them."""

    def __init__(
        self,
        tokens: Float[np.ndarray, "rows columns channels"],
        pixels: UInt8[np.ndarray, "height width 3"],
    ) -> None:
        prices, self._evidence = survey(tokens, pixels)
        self._token_side = len(pixels) / len(tokens)
        grid = self._evidence.detail.shape
        self._squares = np.arange(math.prod(grid)).reshape(grid).repeat(SQUARE, 0).repeat(SQUARE, 1)
        levels = itertools.islice(ever_larger_fragments(np.asarray(prices)), 1, REGION_CUT.level)
        self._levels = {
            level: (x, overlap_counts(x.owners, self._squares)) for level, x in enumerate(levels, 2)
        }

    def cut_regions(self, distances: Float[np.ndarray, "regions rows columns"]) -> Labels:
        """Each pixel's region. Colour takes back the halos of the tokens' regions."""
        shares, gains = region_gains(self._evidence, distances)
        return self._cut(REGION_CUT, np.asarray(shares), gains)[0]

    def cut_styles(
        self,
        regions: Labels,
        styles: Int[np.ndarray, " regions"],
        confidence: Float[np.ndarray, "styles rows columns"],
    ) -> Labels:
        """The regions again, with the borders between their styles redrawn.

        Only now are all parts of a background on one side, with colours enough to claim a gap.
        """
        # Numbered by their first regions, so that the order of the paintings cannot matter.
        used = list(dict.fromkeys(styles))
        if len(used) == 1:
            return regions
        sides = np.array([used.index(x) for x in styles])
        before = after = sides[regions]
        held = square_shares(regions, len(styles))
        shares = np.stack([held[sides == side].sum(0) for side in range(len(used))])
        for cut in STYLE_CUTS:
            gains = style_gains(self._evidence, shares, confidence[used])
            after, shares = self._cut(cut, shares, gains)

        lost = shares.sum((1, 2)) < LEAST_KEPT * np.bincount(sides, held.sum((1, 2)))
        moved = (after != before) & ~lost[before]
        for side in range(len(used)):
            moved &= ~new_specks(after == side, before == side, SPECK * self._token_side**2)
        joined = np.stack([nearest_regions(held, sides == x).ravel() for x in range(len(used))])
        return np.where(moved, joined[after, self._squares], regions)

    def _cut(
        self, cut: Cut, shares: Float[np.ndarray, "labels down across"], gains: Squares
    ) -> tuple[Labels, Float[np.ndarray, "labels down across"]]:
        (owners, prices), overlaps = self._levels[cut.level]
        window = 2 * math.ceil(cut.reach * self._token_side / SQUARE) + 1
        near = ndimage.maximum_filter(shares == shares.max(0), (1, window, window))
        present, costs, allowed = (
            overlaps @ x.reshape(len(x), -1).T
            for x in (shares, -np.asarray(gains) / self._token_side, near)
        )
        chosen = expand(present.argmax(1), costs, prices, allowed > 0)
        members = np.eye(len(shares), dtype=np.float32)[chosen]
        return chosen[owners], (members.T @ overlaps).reshape(shares.shape) / SQUARE**2

"""Moves the borders of coarse regions onto the photo's own edges.

A token covers many pixels, and tokens of plain background take on the look of an object nearby.
Either would paint a halo. So the pixels are shared out again, by cuts that weigh what speaks for
each region against a price on borders that is low only along edges.
"""

import math

import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from stylemixer_jax.fusion.borders import evidence
from stylemixer_jax.fusion.borders.cuts import expand
from stylemixer_jax.fusion.borders.evidence import SQUARE, Cells, Squares
from stylemixer_jax.fusion.borders.fragments import fragments
from stylemixer_jax.fusion.colors import opponent
from stylemixer_jax.fusion.tuning import Tuning
from stylemixer_jax.planes import Size

type Labels = Int[np.ndarray, " fragments"]


class Edges:
    """One photo's edges at `size`, and the cuts along them. `owners` has each pixel's fragment."""

    def __init__(
        self,
        photo: Image.Image,
        size: Size,
        tokens: Float[np.ndarray, "rows columns channels"],
        tuning: Tuning,
    ) -> None:
        self._tokens, self._token_side, self._tuning = tokens, size[1] / len(tokens), tuning
        colors = opponent(photo, size)
        self.owners, self._prices = fragments(evidence.border_prices(colors, tuning))
        down, across = self._grid = size[1] // SQUARE, size[0] // SQUARE
        squares = np.arange(down * across).reshape(down, across).repeat(SQUARE, 0).repeat(SQUARE, 1)
        # How many pixels each fragment has in each square.
        ends = self.owners.ravel(), squares.ravel()
        self._overlaps = sparse.csr_array((np.ones(squares.size, np.float32), ends))
        coarse = opponent(photo, (across, down), Image.Resampling.BILINEAR)
        self._bins = evidence.color_bins(coarse, tuning.color_step)

    def cut_regions(self, cells: Cells) -> Labels:
        """Each fragment's region. Colour takes back the halos of the tokens' regions."""
        shares, tuning = evidence.regridded(cells, self._grid), self._tuning
        gains = tuning.region_place * evidence.by_place(cells, tuning.region_blur, self._grid)
        return self._cut(shares, gains + tuning.region_color * self._by_color(shares))

    def cut_styles(
        self, regions: Labels, styles: Int[np.ndarray, " regions"], confidence: Cells
    ) -> Labels:
        """The regions again, with the borders between their styles redrawn.

        Only now are all parts of a background on one side, with colours enough to claim a gap.
        """
        # Numbered by their first regions, so that the order of the paintings cannot matter.
        firsts, sides = np.unique((styles[:, None] == styles).argmax(1), return_inverse=True)
        before = after = sides[regions]
        tuning = self._tuning
        suited = tuning.style_confidence * evidence.regridded(
            confidence[styles[firsts]], self._grid
        )
        by_tokens = evidence.token_regression(self._tokens, tuning.ridge)
        for _ in range(tuning.style_cuts):
            shares = self.shares(after, len(firsts))
            gains = suited + tuning.style_tokens * by_tokens(shares)
            gains += tuning.style_color * self._by_color(shares)
            gains += tuning.style_area * np.log(shares.mean((1, 2), keepdims=True) + 0.01)
            after = self._cut(shares, gains)

        # A fragment that changes sides joins the nearest region there.
        held = self.shares(regions, len(styles))
        distances = self._sums(np.stack([ndimage.distance_transform_cdt(x == 0) for x in held]))
        fits = (sides == after[:, None]) & held.any((1, 2))
        nearest = np.where(fits, distances, np.inf).argmin(1)
        return np.where((after == before) | self._new_specks(before, after), regions, nearest)

    def shares(self, labels: Labels, count: int) -> Squares:
        members = np.eye(count, dtype=np.float32)[:, labels]
        return (members @ self._overlaps).reshape(count, *self._grid) / SQUARE**2

    def _cut(self, shares: Squares, gains: Squares) -> Labels:
        window = 2 * math.ceil(self._tuning.reach * self._token_side / SQUARE) + 1
        near = ndimage.maximum_filter(shares == shares.max(0), (1, window, window))
        costs = -self._sums(gains) / self._token_side
        return expand(self._sums(shares).argmax(1), costs, self._prices, self._sums(near) > 0)

    def _new_specks(self, before: Labels, after: Labels) -> Bool[np.ndarray, " fragments"]:
        first, second = self._prices.coords
        links = sparse.csr_array(
            (after[first] == after[second], (first, second)), self._prices.shape
        )
        islands = csgraph.connected_components(links > 0, directed=False)[1]
        areas = np.bincount(islands, self._overlaps.sum(1)) / self._token_side**2
        return ((areas < self._tuning.speck) & (np.bincount(islands, after == before) == 0))[
            islands
        ]

    def _by_color(self, shares: Squares) -> Squares:
        return evidence.by_color(self._bins, shares, self._tuning.rare_color)

    def _sums(self, squares: Squares) -> Float[np.ndarray, "fragments labels"]:
        return self._overlaps @ squares.reshape(len(squares), -1).T

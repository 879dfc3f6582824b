"""Regions vote for styles."""

import numpy as np
from jaxtyping import Float, Int

VISIBLE_SHARE = 0.02
# The confidence that is worth giving up to be rid of a seam one cell long.
SEAM_PRICE = 2.0


def tally(
    members: Float[np.ndarray, "regions height width"],
    confidence: Float[np.ndarray, "styles height width"],
) -> Float[np.ndarray, "regions styles"]:
    """The sums of Eq. 5: each style's confidence over each region's positions."""
    return np.einsum("ryx,syx->rs", members, confidence, dtype=np.float64)


def vote(totals: Float[np.ndarray, "regions styles"]) -> Int[np.ndarray, " regions"]:
    """Eq. 5: each region takes the style with the largest total."""
    return totals.argmax(1)


def vote_for_all(
    totals: Float[np.ndarray, "regions styles"],
    areas: Float[np.ndarray, " regions"],
    seams: Float[np.ndarray, "regions regions"],
) -> Int[np.ndarray, " regions"]:
    """The best vote in which every style wins something visible, and no sky is cut in two.

    `seams` is the length of border between two regions that follows no edge in the photo.
    """
    visible = VISIBLE_SHARE * areas.sum()
    blocs = _blocs(totals, areas / visible, seams)
    totals, (large,) = blocs @ totals, np.nonzero(blocs @ areas >= visible)
    choices = vote(totals)
    if len(set(choices[large])) < min(len(large), totals.shape[1]):
        from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

        regrets = totals.max(1, keepdims=True) - totals
        winners, styles = linear_sum_assignment(regrets[large])
        choices[large[winners]] = styles
    return choices[blocs.argmax(0)]


def _blocs(
    totals: Float[np.ndarray, "regions styles"],
    sizes: Float[np.ndarray, " regions"],
    seams: Float[np.ndarray, "regions regions"],
) -> Float[np.ndarray, "blocs regions"]:
    """Joins regions to vote as one, while a seam would cost more than their disagreement."""
    blocs = np.eye(len(totals))
    while (blocs @ sizes >= 1).sum() > totals.shape[1]:
        own = blocs @ totals
        regret = own.max(1)[:, None] + own.max(1) - (own[:, None] + own).max(2)
        gain = np.triu(SEAM_PRICE * (blocs @ seams @ blocs.T - 1) - regret, 1)
        if gain.max() <= 0:
            break
        first, second = np.unravel_index(gain.argmax(), gain.shape)
        blocs[first] += blocs[second]
        blocs = np.delete(blocs, second, axis=0)
    return blocs

"""Regions vote for styles."""

import numpy as np
from jaxtyping import Float, Int

VISIBLE_SHARE = 0.02
# Whoever gives no more paintings than this has chosen each, and expects to see it.
CHOSEN_FEW = 4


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
    totals: Float[np.ndarray, "regions styles"], areas: Float[np.ndarray, " regions"]
) -> Int[np.ndarray, " regions"]:
    """The best vote in which as many as can of a few styles win something visible."""
    choices, (large,) = vote(totals), np.nonzero(areas >= VISIBLE_SHARE * areas.sum())
    count = totals.shape[1]
    if count <= CHOSEN_FEW and len(set(choices[large])) < min(len(large), count):
        from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

        regrets = totals.max(1, keepdims=True) - totals
        winners, styles = linear_sum_assignment(regrets[large])
        choices[large[winners]] = styles
    return choices

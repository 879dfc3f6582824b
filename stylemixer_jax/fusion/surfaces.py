"""Finds the regions that k-means cut out of one continuous surface, such as a sky."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csgraph

from stylemixer_jax.fusion.tuning import Tuning

# A border of fewer steps than about this says little.
SHORT_BORDER = 5


def surfaces(
    regions: Int[np.ndarray, "height width"],
    colors: Float[np.ndarray, "height width 3"],
    meanings: Float[np.ndarray, "regions channels"],
    confidence: Float[np.ndarray, "regions styles"],
    tuning: Tuning,
) -> Int[np.ndarray, " regions"]:
    """Each region's surface."""
    length, plain = np.zeros((2, len(meanings), len(meanings)))
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        apart = regions[a] != regions[b]
        pairs, steps = (regions[a][apart], regions[b][apart]), colors[a][apart] - colors[b][apart]
        np.add.at(length, pairs, 1)
        np.add.at(plain, pairs, np.exp(-(steps**2).sum(-1) / (tuning.color_step / 2) ** 2))
    seamless = (plain + plain.T) / (length + length.T + SHORT_BORDER)
    unit = meanings / np.linalg.norm(meanings, axis=1, keepdims=True).clip(1e-9)
    regrets = confidence.max(1, keepdims=True) - confidence
    dissent = (regrets[:, None] + regrets).min(2) / confidence.shape[1]
    likeness = unit @ unit.T + tuning.seamless * seamless - tuning.dissent * dissent
    return csgraph.connected_components(likeness > tuning.same_surface)[1]

"""Finds the regions that k-means cut out of one continuous surface, such as a sky."""

import numpy as np
from jaxtyping import Float, Int, UInt8
from scipy.sparse import csgraph

from stylemixer_jax.fusion.borders.evidence import COLOR_STEP, TO_OPPONENT
from stylemixer_jax.fusion.borders.labels import MIDDLES, Labels

# Two regions are one surface if their mean tokens have this cosine...
SAME_SURFACE = 0.8
# ...or this much less, where their whole border runs through plain colour.
SEAMLESS = 0.5
# A border of fewer squares than about this says little.
SHORT_BORDER = 5


def surfaces(
    regions: Labels,
    pixels: UInt8[np.ndarray, "height width 3"],
    meanings: Float[np.ndarray, "regions channels"],
) -> Int[np.ndarray, " regions"]:
    """Each region's surface."""
    labels, colors = regions[MIDDLES], pixels[MIDDLES] @ TO_OPPONENT.T / 255
    length, plain = np.zeros((2, len(meanings), len(meanings)))
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        apart = labels[a] != labels[b]
        pairs, steps = (labels[a][apart], labels[b][apart]), colors[a][apart] - colors[b][apart]
        np.add.at(length, pairs, 1)
        np.add.at(plain, pairs, np.exp(-(steps**2).sum(-1) / COLOR_STEP**2))
    seamless = (plain + plain.T) / (length + length.T + SHORT_BORDER)
    unit = meanings / np.linalg.norm(meanings, axis=1, keepdims=True).clip(1e-9)
    return csgraph.connected_components(unit @ unit.T + SEAMLESS * seamless > SAME_SURFACE)[1]

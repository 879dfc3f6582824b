"""The paper's matcher (Section 3.4): regions from relu4_1, and votes from patch attention."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.fusion.matcher import Regions, Shares, one_hot
from stylemixer_jax.fusion.voting import tally, vote
from stylemixer_jax.model.arrays import STRIDE, Maps, Planes
from stylemixer_jax.planes import Plane, to_grid


class AttentionMatcher:
    follows_edges = False

    def __init__(self, opacity: Plane, relu4_1: Maps, confidence: Sequence[Planes]) -> None:
        self._opacity, self._valid = opacity, to_grid(opacity)
        self._features = self._without_margin(relu4_1)
        self.confidence = np.stack([self._without_margin(x) for x in confidence])

    def regions(self, clustering: Clustering) -> Regions:
        distances = clustering.distances([(self._features, 1.0)], self._valid)
        shares = self.spread(distances.argmin(0), len(distances))
        members = np.stack([to_grid(x) for x in shares]) * self._valid
        return Regions(shares, vote(tally(members, self.confidence)))

    def spread(self, labels: Int[np.ndarray, "rows columns"], count: int) -> Shares:
        # The last cells overhang the canvas.
        (rows, columns), (height, width) = labels.shape, self._opacity.shape
        return one_hot(labels, count, (STRIDE * columns, STRIDE * rows))[:, :height, :width]

    def _without_margin(self, maps: Maps | Planes) -> Float[np.ndarray, "rows columns ..."]:
        rows, columns = self._valid.shape
        return np.asarray(maps, np.float32)[0, :rows, :columns]

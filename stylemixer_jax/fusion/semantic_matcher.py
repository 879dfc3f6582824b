"""The default matcher: regions and votes from DINOv2's tokens, borders from the photo's edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from stylemixer_jax.fusion.borders.evidence import TO_OPPONENT
from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.fusion.matcher import Regions, Shares, one_hot
from stylemixer_jax.fusion.voting import tally, vote_for_all
from stylemixer_jax.planes import Size, resized

BEST_MATCHES = 3
PREFERENCE_WEIGHT = 10.0
# K-means is compiled for a number of channels, which so must not depend on the paintings.
PREFERENCE_CHANNELS = 4


class Tokens(NamedTuple):
    """DINOv2's view of each cell of a grid, and how much the cell counts."""

    # From the middle of the network, where a token still describes only its own cell.
    appearance: Float[np.ndarray, "rows columns channels"]
    meaning: Float[np.ndarray, "rows columns channels"]
    valid: Float[np.ndarray, "rows columns"]


class SemanticMatcher:
    """Borders are found at `border_size`, which is one of few shapes, as the tokens' grid is."""

    follows_edges = True

    def __init__(
        self, canvas: Image.Image, border_size: Size, photo: Tokens, paintings: Sequence[Tokens]
    ) -> None:
        self._canvas, self._border_size, self._tokens = canvas, border_size, photo
        self.confidence = np.stack([semantic_confidence(photo, x) for x in paintings])

    def regions(self, clustering: Clustering) -> Regions:
        # SciPy is slow to import.
        from stylemixer_jax.fusion.borders.edges import Edges
        from stylemixer_jax.fusion.borders.labels import softened, square_shares
        from stylemixer_jax.fusion.surfaces import surfaces

        canvas, confidence, (appearance, meaning, valid) = (
            self._canvas,
            self.confidence,
            self._tokens,
        )
        colors = np.asarray(canvas.resize(valid.shape[::-1], Image.Resampling.BOX)) @ TO_OPPONENT.T
        # Appearance and colour keep an object's surroundings out of its cluster.
        parts = [(meaning, 0.7), (appearance, 0.7), (colors, 0.45)]
        # The more the paintings differ in what they suit, the less a region may straddle them.
        preference = _preference(confidence)
        parts.append((preference, PREFERENCE_WEIGHT * np.sqrt((preference**2).sum(-1).mean())))
        distances = clustering.distances(parts, valid)

        pixels = np.asarray(canvas.resize(self._border_size))
        edges, count = Edges(np.dstack([appearance, meaning]), pixels), len(distances)
        labels = edges.cut_regions(distances)
        squares = square_shares(labels, count)
        voters = np.stack([resized(x, valid.shape[::-1]) for x in squares]) * valid
        surface = surfaces(labels, pixels, np.tensordot(voters, meaning, 2))
        blocs = np.tensordot(np.eye(surface.max() + 1)[:, surface], voters, 1)
        styles = vote_for_all(tally(blocs, confidence), blocs.sum((1, 2)))[surface]
        shares = np.asarray(softened(edges.cut_styles(labels, styles, confidence), count))
        return Regions(np.stack([resized(x, canvas.size) for x in shares]), styles)

    def spread(self, labels: Int[np.ndarray, "rows columns"], count: int) -> Shares:
        return one_hot(labels, count, self._canvas.size)


def semantic_confidence(photo: Tokens, painting: Tokens) -> Float[np.ndarray, "rows columns"]:
    """The mean of the best cosines between unit tokens, less its mean over the photo.

    Without the subtraction, a painting that is a little like everything would take everything.
    """
    seen = painting.meaning[painting.valid >= painting.valid.max() / 2]
    best = np.sort(np.tensordot(photo.meaning, seen.T, 1))[..., -BEST_MATCHES:].mean(-1)
    return best - np.average(best, weights=photo.valid)


def _preference(
    confidence: Float[np.ndarray, "styles rows columns"],
) -> Float[np.ndarray, "rows columns channels"]:
    """The main ways in which the styles' confidences differ."""
    differences = (confidence - confidence.mean(0)).reshape(len(confidence), -1)
    padded = np.pad(differences / len(confidence) ** 0.5, ((0, PREFERENCE_CHANNELS), (0, 0)))
    main = np.linalg.eigh(padded @ padded.T)[1][:, -PREFERENCE_CHANNELS:]
    return (padded.T @ main).reshape(*confidence.shape[1:], -1)

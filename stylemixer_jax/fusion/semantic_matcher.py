"""The default matcher: regions and votes from DINOv2's tokens, borders from the photo's edges."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from PIL import Image

from stylemixer_jax.fusion.borders.evidence import TO_OPPONENT
from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.fusion.matcher import Regions, Shares, one_hot
from stylemixer_jax.fusion.voting import tally, vote_for_all
from stylemixer_jax.planes import Size, resized

BEST_MATCHES = 3
PREFERENCE_WEIGHT = 7.0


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
        self.confidence = np.stack(
            [semantic_confidence(photo.meaning, photo.valid, x.meaning, x.valid) for x in paintings]
        )

    def regions(self, clustering: Clustering) -> Regions:
        # SciPy is slow to import.
        from stylemixer_jax.fusion.borders.edges import Edges
        from stylemixer_jax.fusion.borders.labels import seam_lengths, softened, square_shares

        canvas, confidence, (appearance, meaning, valid) = (
            self._canvas,
            self.confidence,
            self._tokens,
        )
        colors = np.asarray(canvas.resize(valid.shape[::-1], Image.Resampling.BOX)) @ TO_OPPONENT.T
        # Appearance and colour keep an object's surroundings out of its cluster.
        parts = [(meaning, 0.7), (appearance, 0.7), (colors, 0.45)]
        # The more the paintings differ in what they suit, the less a region may straddle them.
        preference = np.moveaxis(confidence - confidence.mean(0), 0, -1)
        parts.append((preference, PREFERENCE_WEIGHT * np.sqrt((preference**2).sum(-1).mean())))
        distances = clustering.distances(parts, valid)

        pixels = np.asarray(canvas.resize(self._border_size))
        edges, count = Edges(np.dstack([appearance, meaning]), pixels), len(distances)
        labels = edges.cut_regions(distances)
        squares = square_shares(labels, count)
        voters = np.stack([resized(x, valid.shape[::-1]) for x in squares]) * valid
        seams = np.asarray(seam_lengths(squares, pixels)) * len(valid) / len(pixels)
        styles = vote_for_all(tally(voters, confidence), voters.sum((1, 2)), seams)
        shares = np.asarray(softened(edges.cut_styles(labels, styles, confidence), count))
        return Regions(np.stack([resized(x, canvas.size) for x in shares]), styles)

    def spread(self, labels: Int[np.ndarray, "rows columns"], count: int) -> Shares:
        return one_hot(labels, count, self._canvas.size)


@jax.jit
def semantic_confidence(
    photo: Float[Array, "height width channels"],
    photo_valid: Float[Array, "height width"],
    painting: Float[Array, "rows columns channels"],
    painting_valid: Float[Array, "rows columns"],
) -> Float[Array, "height width"]:
    """The mean of the best cosines between unit tokens, less its mean over the photo.

    Without the subtraction, a painting that is a little like everything would take everything.
    """
    cosines = photo @ painting.reshape(painting_valid.size, -1).T
    cosines = jnp.where(painting_valid.ravel() >= painting_valid.max() / 2, cosines, -1)
    best = jax.lax.top_k(cosines, min(BEST_MATCHES, painting_valid.size))[0].mean(-1)
    return best - jnp.average(best, weights=photo_valid)

"""The default matcher: regions and votes from DINOv2's tokens, borders from the photo's edges."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from PIL import Image

from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.fusion.colors import opponent
from stylemixer_jax.fusion.matcher import Regions, Shares, one_hot
from stylemixer_jax.fusion.tuning import Tuning
from stylemixer_jax.fusion.voting import tally, vote_for_all
from stylemixer_jax.planes import Size, resized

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
        self,
        canvas: Image.Image,
        border_size: Size,
        photo: Tokens,
        paintings: Sequence[Tokens],
        tuning: Tuning = Tuning(),  # noqa: B008
    ) -> None:
        self._canvas, self._border_size = canvas, border_size
        self._tokens, self._tuning = photo, tuning
        self.confidence = np.stack([semantic_confidence(photo, x, tuning) for x in paintings])

    def regions(self, clustering: Clustering) -> Regions:
        # SciPy is slow to import.
        from stylemixer_jax.fusion.borders.edges import Edges
        from stylemixer_jax.fusion.surfaces import surfaces

        canvas, tuning, (appearance, meaning, valid) = self._canvas, self._tuning, self._tokens
        count, grid = clustering.clusters, (valid.shape[1], valid.shape[0])
        edges = Edges(canvas, self._border_size, np.dstack([appearance, meaning]), tuning)
        cells = clustering.distances(self._features(grid), valid).argmin(0)
        regions = edges.cut_regions(one_hot(cells, count, grid))

        squares = edges.shares(regions, count)
        voters = np.stack([resized(x, grid) for x in squares]) * valid
        colors = opponent(canvas, (squares.shape[2], squares.shape[1]), Image.Resampling.NEAREST)
        means = voters / voters.sum((1, 2), keepdims=True).clip(1e-9)
        meanings, suited = np.tensordot(means, meaning, 2), tally(means, self.confidence)
        surface = surfaces(squares.argmax(0), colors, meanings, suited, tuning)
        blocs = np.tensordot(np.eye(surface.max() + 1)[:, surface], voters, 1)
        styles = vote_for_all(tally(blocs, self.confidence), blocs.sum((1, 2)))[surface]

        regions = edges.cut_styles(regions, styles, self.confidence)
        shares = np.asarray(softened(regions[edges.owners], count))
        return Regions(np.stack([resized(x, canvas.size) for x in shares]), styles)

    def spread(self, labels: Int[np.ndarray, "rows columns"], count: int) -> Shares:
        return one_hot(labels, count, self._canvas.size)

    def _features(self, grid: Size) -> list[tuple[Float[np.ndarray, "rows columns _"], float]]:
        tuning, preference = self._tuning, _preference(self.confidence)
        return [
            (self._tokens.meaning, tuning.meaning),
            (self._tokens.appearance, tuning.appearance),
            (opponent(self._canvas, grid, Image.Resampling.BOX), tuning.color),
            # This counts as far as the paintings do differ in what they suit.
            (preference, tuning.preference * float((preference**2).sum(-1).mean()) ** 0.5),
        ]


def semantic_confidence(
    photo: Tokens, painting: Tokens, tuning: Tuning
) -> Float[np.ndarray, "rows columns"]:
    """The mean of the best cosines between unit tokens, less its mean over the photo."""
    seen = painting.meaning[painting.valid >= painting.valid.max() / 2]
    best = np.sort(np.tensordot(photo.meaning, seen.T, 1))[..., -tuning.best_matches :].mean(-1)
    return best - tuning.centring * np.average(best, weights=photo.valid)


def _preference(
    confidence: Float[np.ndarray, "styles rows columns"],
) -> Float[np.ndarray, "rows columns channels"]:
    """The main ways in which the styles' confidences differ."""
    differences = (confidence - confidence.mean(0)).reshape(len(confidence), -1)
    padded = np.pad(differences / len(confidence) ** 0.5, ((0, PREFERENCE_CHANNELS), (0, 0)))
    main = np.linalg.eigh(padded @ padded.T)[1][:, -PREFERENCE_CHANNELS:]
    return (padded.T @ main).reshape(*confidence.shape[1:], -1)


@functools.partial(jax.jit, static_argnames="count")
def softened(labels: Int[Array, "height width"], count: int) -> Float[Array, "count height width"]:
    """Each pixel's shares in the regions. They sum to 1, and are 0 or 1 but at borders."""
    x = jax.nn.one_hot(jnp.pad(labels, 1, mode="edge"), count, axis=0)
    x = x[:, :-2] + 3 * x[:, 1:-1] + x[:, 2:]
    x = x[..., :-2] + 3 * x[..., 1:-1] + x[..., 2:]
    # A tie between regions would be left to the order of their styles.
    x *= 1 + 1e-3 * jnp.arange(count)[:, None, None]
    return x / x.sum(0)

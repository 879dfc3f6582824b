"""What placing paintings asks of a matcher, and what its implementations share."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.planes import Size, resized

type Shares = Float[np.ndarray, "labels height width"]


class Regions(NamedTuple):
    """How much each of the canvas's pixels belongs to each region, and the regions' styles."""

    shares: Shares
    styles: Int[np.ndarray, " regions"]


class Matcher(Protocol):
    """Compares one photo with its paintings, on a grid of cells of its own."""

    # How well each style suits each cell.
    confidence: Float[np.ndarray, "styles rows columns"]
    # Whether the regions' borders are exact to the pixel, and not only to the cell.
    follows_edges: bool

    def regions(self, clustering: Clustering) -> Regions:
        """K-means, then the vote of Eq. 5."""

    def spread(self, labels: Int[np.ndarray, "rows columns"], count: int) -> Shares:
        """Each cell's label over its pixels of the canvas, one-hot."""


def one_hot(labels: Int[np.ndarray, "rows columns"], count: int, size: Size) -> Shares:
    spread = resized(labels, size, Image.Resampling.NEAREST)
    return (spread == np.arange(count)[:, None, None]).astype(np.float32)

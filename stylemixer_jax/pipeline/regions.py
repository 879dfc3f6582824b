"""Finds a photo's regions and their styles: k-means, then Eq. 5."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from stylemixer_jax.fusion.evidence import TO_OPPONENT
from stylemixer_jax.fusion.regions import carried_distances, region_distances, region_points
from stylemixer_jax.fusion.voting import tally, vote, vote_for_all
from stylemixer_jax.model.encoding import STRIDE
from stylemixer_jax.pipeline.encoding import Photo
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.resampling import resized, to_grid
from stylemixer_jax.pipeline.sizes import border_size

PAPER_CLUSTERS = 6
PREFERENCE_WEIGHT = 7.0

Cells: TypeAlias = Float[np.ndarray, "regions rows columns"]


class Regions(NamedTuple):
    """How much each of the canvas's pixels belongs to each region, and the regions' styles."""

    shares: Float[np.ndarray, "regions height width"]
    styles: Int[np.ndarray, " regions"]

    def weights(self, count: int) -> Float[np.ndarray, "styles height width"]:
        return np.stack([self.shares[self.styles == style].sum(0) for style in range(count)])


def find_regions(matches: Matches, options: Options, carried: Regions | None = None) -> Regions:
    """`carried` regions, from a video's last frame, move but keep their styles."""
    find = _semantic_regions if options.matcher == "semantic" else _papers_regions
    return find(matches, options, carried)


def _papers_regions(matches: Matches, options: Options, carried: Regions | None) -> Regions:
    photo, valid = matches.photo, to_grid(matches.photo.opacity)

    def members(shares: Float[np.ndarray, "regions height width"]) -> Cells:
        return np.stack([to_grid(x) for x in shares]) * valid

    parts = [(photo.without_margin(photo.encoding.relu4_1), 1.0)]
    known = members(carried.shares) if carried else None
    distances = _distances(parts, valid, known, len(matches.styles), options)
    shares = cells_to_canvas(distances.argmin(0), len(distances), photo, options)
    if carried:
        return Regions(shares, carried.styles)
    return Regions(shares, vote(tally(members(shares), matches.confidence(options.matcher))))


def _semantic_regions(matches: Matches, options: Options, carried: Regions | None) -> Regions:
    # SciPy is slow to import.
    from stylemixer_jax.fusion.edges import Edges
    from stylemixer_jax.fusion.labels import seam_lengths, softened, square_shares

    canvas, (appearance, meaning, valid) = matches.photo.canvas, matches.photo.tokens

    def members(shares: Float[np.ndarray, "regions height width"]) -> Cells:
        return np.stack([resized(x, valid.shape[::-1]) for x in shares]) * valid

    colors = np.asarray(canvas.resize(valid.shape[::-1], Image.Resampling.BOX)) @ TO_OPPONENT.T
    # Appearance and colour keep an object's surroundings out of its cluster.
    parts = [(meaning, 0.7), (appearance, 0.7), (colors, 0.45)]
    # The more the paintings differ in what they suit, the less a region may straddle them.
    confidence = matches.confidence(options.matcher)
    preference = np.moveaxis(confidence - confidence.mean(0), 0, -1)
    parts.append((preference, PREFERENCE_WEIGHT * np.sqrt((preference**2).sum(-1).mean())))
    known = members(carried.shares) if carried else None
    distances = _distances(parts, valid, known, len(matches.styles), options)
    # Stretched to one of few shapes, as the tokens were.
    pixels = np.asarray(canvas.resize(border_size(canvas.size)))
    edges, count = Edges(np.dstack([appearance, meaning]), pixels), len(distances)
    labels = edges.cut_regions(distances)
    if carried:
        styles = carried.styles
    else:
        squares = square_shares(labels, count)
        voters = members(squares)
        seams = np.asarray(seam_lengths(squares, pixels)) * len(valid) / len(pixels)
        styles = vote_for_all(tally(voters, confidence), voters.sum((1, 2)), seams)
    shares = np.asarray(softened(edges.cut_styles(labels, styles, confidence), count))
    return Regions(np.stack([resized(x, canvas.size) for x in shares]), styles)


def _distances(
    parts: Sequence[tuple[Float[np.ndarray, "rows columns _"], float]],
    valid: Float[np.ndarray, "rows columns"],
    known: Cells | None,
    styles: int,
    options: Options,
) -> Cells:
    """From each region's centre: of the `known` regions, or else of those that k-means finds."""
    points = region_points(parts, valid, options.loc_weight)
    if known is not None:
        return np.asarray(carried_distances(points, known))
    clusters = options.clusters or max(PAPER_CLUSTERS, styles + 2)
    return np.asarray(region_distances(points, valid, clusters, options.seed))


def cells_to_canvas(
    labels: Int[np.ndarray, "rows columns"], count: int, photo: Photo, options: Options
) -> Float[np.ndarray, "count height width"]:
    """Spreads the label of each of the matcher's cells over its pixels, one-hot."""
    width, height = photo.canvas.size
    rows, columns = labels.shape
    # relu4_1's last cells overhang the canvas, whereas DINOv2's are stretched to fit it.
    size = (STRIDE * columns, STRIDE * rows) if options.matcher == "attention" else (width, height)
    spread = resized(labels, size, Image.Resampling.NEAREST)[:height, :width]
    return (spread == np.arange(count)[:, None, None]).astype(np.float32)

"""Finds a photo's regions and their styles: k-means, then Eq. 5."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from stylemixer_jax.fusion.edges import TO_OPPONENT, follow_edges, seam_lengths
from stylemixer_jax.fusion.regions import carried_distances, region_distances, region_points
from stylemixer_jax.fusion.voting import tally, vote, vote_for_all
from stylemixer_jax.model.network import STRIDE
from stylemixer_jax.pipeline.encoding import Photo
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.resampling import resized, to_grid
from stylemixer_jax.pipeline.sizes import rounded_up

PAPER_CLUSTERS = 6


class Regions(NamedTuple):
    """How much each of the canvas's pixels belongs to each region, and the regions' styles."""

    shares: Float[np.ndarray, "regions height width"]
    styles: Int[np.ndarray, " regions"]

    def weights(self, count: int) -> Float[np.ndarray, "styles height width"]:
        return np.stack([self.shares[self.styles == style].sum(0) for style in range(count)])


def find_regions(matches: Matches, options: Options, carried: Regions | None = None) -> Regions:
    """The attention matcher is the paper's rule. `carried` regions move but keep their styles."""
    photo, semantic = matches.photo, options.matcher == "semantic"
    if semantic:
        appearance, meaning, valid = photo.tokens
        colors = photo.canvas.resize(valid.shape[::-1], Image.Resampling.BOX)
        # Appearance and colour keep an object's surroundings out of its cluster.
        parts = [(meaning, 0.7), (appearance, 0.7), (np.asarray(colors) @ TO_OPPONENT.T, 0.45)]
    else:
        parts, valid = [(photo.without_margin(photo.encoding.relu4_1), 1.0)], to_grid(photo.opacity)
    points = region_points(parts, valid, options.loc_weight)

    def members(shares: Float[np.ndarray, "regions height width"]) -> np.ndarray:
        cells = [resized(x, valid.shape[::-1]) if semantic else to_grid(x) for x in shares]
        return np.stack(cells) * valid

    if carried is None:
        clusters = options.clusters or max(PAPER_CLUSTERS, len(matches.styles) + 2)
        distances = region_distances(points, valid, clusters, options.seed)
    else:
        distances = carried_distances(points, members(carried.shares))
    if semantic:
        # Stretched to one of few shapes, as the tokens were.
        pixels = np.asarray(photo.canvas.resize(rounded_up(photo.canvas.size)), np.float32) / 255
        stretched = np.asarray(follow_edges(distances, pixels))
        shares = np.stack([resized(x, photo.canvas.size) for x in stretched])
    else:
        shares = cells_to_canvas(np.asarray(distances).argmin(0), len(distances), photo, options)

    if carried is not None:
        return Regions(shares, carried.styles)
    voters = members(shares)
    totals = tally(voters, matches.confidence(options))
    if not semantic:
        return Regions(shares, vote(totals))
    seams = np.asarray(seam_lengths(stretched, pixels)) * len(valid) / len(pixels)
    return Regions(shares, vote_for_all(totals, voters.sum((1, 2)), seams))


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

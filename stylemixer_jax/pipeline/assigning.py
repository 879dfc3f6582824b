"""Stage 3, assign: every strategy and mask ends as per-pixel weights over the styles."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image

from stylemixer_jax.pipeline.masks import Masks
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.regions import Regions, cells_to_canvas, find_regions
from stylemixer_jax.pipeline.resampling import resized


class Assignment(NamedTuple):
    weights: Float[np.ndarray, "styles height width"]
    # Whether styles are decoded apart and joined as pixels, which leaves no halo at their
    # borders, or joined as features and decoded once, as in the paper.
    apart: bool
    regions: Regions | None = None
    # White where the photo stays as it is. Of any size.
    untouched: Image.Image | None = None


def assign(
    matches: Matches, options: Options, masks: Masks | None = None, carried: Regions | None = None
) -> Assignment:
    """`carried` are the regions of a video's last frame, which keep their styles."""
    if masks is None:
        return _automatic(matches, options, carried)
    size = matches.photo.canvas.size
    weights = np.stack([resized(np.asarray(x), size) for x in masks.painted]).astype(float) / 255
    uncovered = np.maximum(1 - weights.sum(0), 0)
    regions = None
    if uncovered.max() > 0.01:
        automatic = _automatic(matches, options, carried)
        weights, regions = weights + uncovered * automatic.weights, automatic.regions
    return Assignment(weights / weights.sum(0), options.fusion != "blend", regions, masks.untouched)


def _automatic(matches: Matches, options: Options, carried: Regions | None) -> Assignment:
    count = len(matches.styles)
    if count == 1 or options.fusion == "blend":
        shares = np.array(options.style_interpolation_weights or [1.0] * count)[:, None, None]
        weights = np.broadcast_to(shares / shares.sum(), (count, *matches.photo.opacity.shape))
        return Assignment(weights, apart=count == 1)
    if options.fusion == "discrete":
        best = matches.confidence(options.matcher).argmax(0)
        return Assignment(cells_to_canvas(best, count, matches.photo, options), apart=False)
    regions = find_regions(matches, options, carried)
    return Assignment(regions.weights(count), options.matcher == "semantic", regions)

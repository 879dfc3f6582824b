"""Assign: every strategy and mask ends as a weight for each style at each pixel of the canvas."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageChops, ImageFilter

from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.fusion.matcher import Matcher, Regions
from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.planes import Plane, Size, resized

# By the style's index. A style that is used nowhere is absent.
type Weights = dict[int, Plane]

# How softly the photo that a mark leaves meets the paint, as shares of the shorter side.
FEATHER = 0.006, 0.025


class Assignment(NamedTuple):
    weights: Weights
    # Whether styles are decoded apart and joined as pixels, which leaves no halo at their
    # borders, or joined as features and decoded once, as in the paper.
    apart: bool
    regions: Regions | None = None
    # White where the photo stays as it is. Of any size.
    untouched: Image.Image | None = None

    def mean(self, values: Sequence[float]) -> Plane:
        """At each pixel, given a value for each style."""
        return np.asarray(sum(values[style] * x for style, x in self.weights.items()), np.float32)

    def indices(self) -> Int[np.ndarray, "height width"]:
        """The style with the most weight at each pixel."""
        styles = sorted(self.weights)
        return np.array(styles, np.int8)[np.argmax([self.weights[x] for x in styles], 0)]


def evenly(shares: Sequence[float], size: Size) -> Assignment:
    planes = (np.broadcast_to(x / sum(shares), size[::-1]) for x in shares)
    return Assignment(used(enumerate(planes)), apart=False)


def by_position(matcher: Matcher) -> Assignment:
    styles, best = np.unique(matcher.confidence.argmax(0), return_inverse=True)
    return Assignment(used(zip(styles, matcher.spread(best, len(styles)), strict=True)), False)


def by_region(matcher: Matcher, clustering: Clustering) -> Assignment:
    shares, styles = regions = matcher.regions(clustering)
    weights = used((style, shares[styles == style].sum(0)) for style in np.unique(styles))
    return Assignment(weights, matcher.follows_edges, regions)


def by_masks(masks: Sequence[Image.Image], size: Size) -> tuple[Weights, Plane]:
    """The weights that the masks give, and what they leave to be assigned."""
    weights = used(enumerate(resized(np.asarray(x), size).astype(float) / 255 for x in masks))
    return weights, np.maximum(1 - sum(weights.values(), np.zeros(size[::-1])), 0)


def overlaid(
    below: Assignment, above: Weights, rest: Plane, apart: bool, untouched: Image.Image | None
) -> Assignment:
    """`above`, with `below` in the `rest`."""
    weights = {
        style: above.get(style, 0) + rest * below.weights.get(style, 0)
        for style in above | below.weights
    }
    total = sum(weights.values())
    weights = used((style, x / total) for style, x in weights.items())
    return Assignment(weights, apart, below.regions, union(below.untouched, untouched))


def claimed(below: Assignment, claims: Int[np.ndarray, "rows columns"], size: Size) -> Assignment:
    """With the styles and the untouched areas that pins and brush strokes claim."""

    def area(where: np.ndarray) -> Image.Image:
        return Image.fromarray(where).convert("L")

    styles = [style for style in range(claims.max() + 1) if style in claims]
    above = {x: resized(np.asarray(area(claims == x)), size) / 255 for x in styles}
    rest = np.maximum(1 - sum(above.values(), np.zeros(size[::-1], np.float32)), 0)
    if below.untouched is not None:
        unpainted = area(claims < 0).resize(max(below.untouched.size, claims.shape[::-1]))
        left = ImageChops.darker(below.untouched.resize(unpainted.size), unpainted)
        below = below._replace(untouched=left)
    untouched = _feathered(area(claims == UNTOUCHED)) if UNTOUCHED in claims else None
    return overlaid(below, above, rest, below.apart, untouched)


def _feathered(area: Image.Image) -> Image.Image:
    """The paint is strongest only some way from the outline, so nothing looks cut out."""
    edge, glow = (area.filter(ImageFilter.GaussianBlur(x * min(area.size))) for x in FEATHER)
    return ImageChops.lighter(edge, glow.point(lambda x: min(x, 120)))


def without(assignment: Assignment, idle: Sequence[bool]) -> Assignment:
    """Leaves the photo untouched where the styles are `idle`."""
    area = Image.fromarray(np.rint(255 * assignment.mean(idle)).astype(np.uint8))
    return assignment._replace(untouched=union(assignment.untouched, area))


def used(weights: Iterable[tuple[int, Plane]]) -> Weights:
    return {int(style): x for style, x in weights if x.max() > 1e-3}


def union(first: Image.Image | None, second: Image.Image | None) -> Image.Image | None:
    if first is None or second is None:
        return first or second
    size = max(first.size, second.size)
    return ImageChops.lighter(first.resize(size), second.resize(size))

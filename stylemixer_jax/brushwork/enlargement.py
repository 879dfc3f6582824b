"""Enlarges a refined picture with its paintings' own paint (after Texler et al., 2020).

Each doubling lays down, at twice the size, the paintings' patches that look like the picture's.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from stylemixer_jax.brushwork import patches
from stylemixer_jax.brushwork.patches import PATCH, STEP, Corners, Look
from stylemixer_jax.brushwork.problem import without_rim
from stylemixer_jax.planes import Layers, Pixels, Plane, Size, resized, resized_layers, to_pixels
from stylemixer_jax.progress import progress

LANCZOS = Image.Resampling.LANCZOS
# Plain resampling by up to this much loses nothing that shows.
SLACK = 1.2
# Even a small painting lends its grain to this many doublings.
ALWAYS = 2
# Paint is laid on no more pixels than this, which bounds time and memory.
MAX_PIXELS = 25_000_000
# What patches fail to match counts as a line, and is kept, from about this many levels of 255.
LINE = 10.0
# The nearest patch is duller than the one sought, and overlapping dulls it more. This makes up.
LIVELIER = 1.6


class Paint(NamedTuple):
    """A painting at its own resolution, and its share of each pixel of the canvas."""

    picture: Image.Image
    opacity: Plane
    # The size that it was refined against.
    size: Size
    weight: Plane

    @property
    def doublings(self) -> int:
        """How often that size can double before the painting has no more to show."""
        return _doublings(self.picture.width / self.size[0])


def enlarge(
    painted: Pixels, paints: Iterable[Paint], spared: Plane, size: Size, seed: int
) -> Image.Image:
    """Where the picture is `spared`, the paint adds grain and moves no line."""
    height, width, _ = painted.shape
    doublings = min(_doublings(size[0] / width), int(math.log(MAX_PIXELS / (height * width), 4)))
    paints = list(paints) if doublings > 0 else []
    doublings = min(doublings, max([ALWAYS, *(x.doublings for x in paints)]))

    picture = painted.astype(np.float32)
    matches: Sequence[Corners | None] = [None] * len(paints)
    for doubling in progress(range(doublings), desc="Enlarging", delay=1, leave=False):
        picture, matches = _doubled(picture, paints, matches, doubling, spared, seed)
    return Image.fromarray(to_pixels(picture)).resize(size, LANCZOS)


def _doubled(
    picture: Layers,
    paints: Sequence[Paint],
    before: Sequence[Corners | None],
    doubling: int,
    spared: Plane,
    seed: int,
) -> tuple[Layers, list[Corners]]:
    """The picture at twice the size, and each painting's matches, to start the next search from."""
    height, width, _ = picture.shape
    # With this rim, every pixel is under four patches.
    rim = ((STEP, STEP + -height % STEP), (STEP, STEP + -width % STEP), (0, 0))
    look = _look(np.pad(picture, rim, "reflect"))
    look = look._replace(detail=LIVELIER * look.detail)
    laid, matches = np.zeros((3, 2 * height, 2 * width), np.float32), []
    for paint, coarser in zip(paints, before, strict=True):
        # A painting that has run out of pixels goes on at its largest, and so gives finer grain.
        zoom = 2.0 ** min(doubling, max(paint.doublings, 0) - 1)
        across, down = (max(round(zoom * x), 2 * PATCH) for x in paint.size)
        large = paint.picture.resize((2 * across, 2 * down), LANCZOS)
        theirs = _look(np.asarray(large.resize((across, down), LANCZOS), np.float32))
        seen = ndimage.minimum_filter(
            resized(without_rim(paint.opacity), (across, down)), PATCH + 2
        )
        seen = seen[STEP : 1 - STEP, STEP : 1 - STEP]

        shares = resized(paint.weight, patches.grid(look.detail.shape).shape[1::-1])
        start = None
        if coarser is not None and doubling < paint.doublings:
            start = patches.doubled(coarser, look.detail.shape)
        rng = np.random.default_rng([seed, doubling])
        matches.append(
            patches.search(look, theirs, seen >= 0.9 * seen.max(), shares > 0, start, rng)
        )
        for plane, band, broad in zip(
            laid, large.split(), np.moveaxis(theirs.broad, 2, 0), strict=True
        ):
            strokes = np.asarray(band, np.float32) - resized(broad, large.size)
            plane += patches.vote(strokes, matches[-1], shares)[PATCH:, PATCH:][
                : 2 * height, : 2 * width
            ]

    broad = look.broad[STEP:, STEP:][:height, :width]
    missed = picture - broad - resized_layers(np.moveaxis(laid, 0, 2), (width, height), LANCZOS)
    energy = ndimage.uniform_filter((missed**2).mean(-1), 3)
    kept = np.maximum(energy / (energy + LINE**2), resized(spared, (width, height)))
    for plane, under in zip(laid, np.moveaxis(broad + kept[..., None] * missed, 2, 0), strict=True):
        plane += resized(under, plane.shape[::-1], LANCZOS)
    return np.moveaxis(laid, 0, 2), matches


def _look(picture: Layers) -> Look:
    height, width, _ = picture.shape
    coarse = resized_layers(picture, (-(-width // STEP), -(-height // STEP)))
    broad = resized_layers(coarse, (width, height))
    return Look((picture - broad) @ np.full(3, 1 / 3, np.float32), broad)


def _doublings(factor: float) -> int:
    return math.ceil(math.log2(factor / SLACK))

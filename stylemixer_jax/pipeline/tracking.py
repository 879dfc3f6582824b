"""Holds regions and strokes steady from one video frame to the next."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from stylemixer_jax.errors import missing_extra
from stylemixer_jax.pipeline.assigning import Assignment, assign
from stylemixer_jax.pipeline.masks import Masks
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.rendering import Renderer, to_pixels
from stylemixer_jax.pipeline.result import Result

try:
    import cv2
except ImportError:
    raise missing_extra("video", "video") from None

# How much of the last frame's paint, and of its assignment, stays where the motion is known.
PAINT_MEMORY = 0.8
ASSIGNMENT_MEMORY = 0.9
# Motion is trusted where it predicts the new frame's colours to about this, out of 255.
TOLERANCE = 15
# With less of the frame trusted than this, there has been a cut.
CUT_BELOW = 0.45
# Motion is estimated at no less than this size, which the estimator's pyramid needs.
MIN_FLOW_SIDE = 64


class Frame(NamedTuple):
    pixels: UInt8[np.ndarray, "height width 3"]
    assignment: Assignment
    painted: Float[np.ndarray, "height width 3"]


class Motion:
    """Where each pixel of a frame was in the one before, and how far that can be trusted."""

    def __init__(
        self, before: UInt8[np.ndarray, "height width 3"], now: UInt8[np.ndarray, "height width 3"]
    ) -> None:
        height, width, _ = now.shape
        padding = ((0, max(MIN_FLOW_SIDE - height, 0)), (0, max(MIN_FLOW_SIDE - width, 0)))
        first, second = (np.pad(x.mean(-1), padding).astype(np.uint8) for x in (now, before))
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        flow = estimator.calc(first, second, None)[:height, :width]  # type: ignore[call-overload]
        self._origins = flow + np.indices((width, height), np.float32).T
        inside = ((self._origins > -0.5) & (self._origins < (width - 0.5, height - 0.5))).all(-1)
        error = cv2.GaussianBlur(np.abs(self.carry(before) - now).max(-1), (0, 0), 2)
        self.trust = inside * np.exp(-((error / TOLERANCE) ** 4))

    def carry(self, x: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        """A picture or plane of the frame before, moved to where its pixels are now."""
        source = np.ascontiguousarray(x, np.float32)
        return cv2.remap(
            source, self._origins[..., 0], self._origins[..., 1], method, None, cv2.BORDER_REPLICATE
        )


class Tracker:
    def __init__(self, options: Options, masks: Masks | None) -> None:
        self._options, self._masks = options, masks
        self._last: Frame | None = None

    def prepare(self, matches: Matches) -> Renderer:
        """The networks' work on one frame. It needs no other frame, so frames can overlap."""
        renderer, options = Renderer(matches, self._options.alpha), self._options
        for style in matches.styles:
            if (options.fusion, options.matcher) == ("region", "semantic"):
                renderer.layer(style)
            else:
                matches.merged(style)
        if len(matches.styles) > 1 and options.fusion != "blend":
            matches.confidence(options.matcher)
        return renderer

    def advance(self, renderer: Renderer) -> Result:
        matches, last = renderer.matches, self._last
        pixels = matches.photo.pixels
        motion = Motion(last.pixels, pixels) if last and last.pixels.shape == pixels.shape else None
        if last is None or motion is None or motion.trust.mean() < CUT_BELOW:
            assignment = assign(matches, self._options, self._masks)
            painted = renderer.render(assignment)
        else:
            assignment = self._follow(matches, last.assignment, motion)
            painted = renderer.render(assignment)
            # Paint is resampled again with every frame, and a sharp filter keeps it from blurring.
            before = motion.carry(last.painted, cv2.INTER_LANCZOS4).clip(0, 255)
            painted = painted + PAINT_MEMORY * motion.trust[..., None] * (before - painted)
        self._last = Frame(pixels, assignment, painted)
        return Result(matches, assignment, to_pixels(painted), self._options)

    def _follow(self, matches: Matches, last: Assignment, motion: Motion) -> Assignment:
        regions = last.regions
        if regions is not None:
            regions = regions._replace(shares=np.stack([motion.carry(x) for x in regions.shares]))
        fresh = assign(matches, self._options, self._masks, regions)
        # Masks are fixed to the frame, and blending is the same everywhere.
        if self._masks is not None or self._options.fusion == "blend":
            return fresh
        before = np.stack([motion.carry(x) for x in last.weights])
        weights = fresh.weights + ASSIGNMENT_MEMORY * motion.trust * (before - fresh.weights)
        # Raising to a power keeps borders crisp, and lets only a lasting change move them.
        weights = weights.clip(0) ** 1.2
        return fresh._replace(weights=weights / weights.sum(0))

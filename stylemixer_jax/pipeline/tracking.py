"""Holds regions and strokes steady from one video frame to the next."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from stylemixer_jax.errors import missing_extra
from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.result import Result
from stylemixer_jax.pipeline.stages.assign import Assignment, used
from stylemixer_jax.planes import Pixels, to_pixels

try:
    import cv2
except ImportError:
    raise missing_extra("video", "video") from None

# How much of the last frame's paint stays where the motion is known.
PAINT_MEMORY = 0.8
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


class Carried:
    """The last frame's assignment and paint, moved to where they are now."""

    def __init__(self, last: Frame, motion: Motion, follows: bool) -> None:
        self._last, self._motion, self._follows = last, motion, follows

    def assignment(self, own: Assignment) -> Assignment:
        if not self._follows:
            return own
        before = {x: self._motion.carry(w) for x, w in self._last.assignment.weights.items()}
        memory = self._motion.trust
        # Raising to a power keeps borders crisp.
        weights = {
            x: (memory * before.get(x, 0) + (1 - memory) * own.weights.get(x, 0)).clip(0) ** 1.2
            for x in before | own.weights
        }
        total = sum(weights.values())
        return own._replace(weights=used((x, weight / total) for x, weight in weights.items()))

    def paint(self, own: Pixels) -> Float[np.ndarray, "height width 3"]:
        # Paint is resampled again with every frame, and a sharp filter keeps it from blurring.
        before = self._motion.carry(self._last.painted, cv2.INTER_LANCZOS4).clip(0, 255)
        return own + PAINT_MEMORY * self._motion.trust[..., None] * (before - own)


class Tracker:
    def __init__(self) -> None:
        self._last: Frame | None = None

    def advance(self, easel: Easel) -> Result:
        pixels, last = easel.photo.pixels, self._last
        self._carried = None
        if last and last.pixels.shape == pixels.shape:
            motion = Motion(last.pixels, pixels)
            if motion.trust.mean() >= CUT_BELOW:
                # Masks are fixed to the frame, and blending is the same everywhere.
                follows = easel.masks is None and easel.options.fusion != "blend"
                self._carried = Carried(last, motion, follows)
        result = easel.paint(self)
        self._last = Frame(pixels, self._assignment, self._painted)
        return result

    def assignment(self, own: Assignment) -> Assignment:
        self._assignment = self._carried.assignment(own) if self._carried else own
        return self._assignment

    def paint(self, own: Pixels) -> Pixels:
        self._painted = self._carried.paint(own) if self._carried else own
        return to_pixels(self._painted)

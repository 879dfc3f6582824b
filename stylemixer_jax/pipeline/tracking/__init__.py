"""Holds paintings and strokes steady from one video frame to the next."""

import numpy as np

from stylemixer_jax.pipeline.easel import NEGLIGIBLE, Easel
from stylemixer_jax.pipeline.result import Result
from stylemixer_jax.pipeline.stages.assign import Assignment, by_masks, used
from stylemixer_jax.pipeline.tracking.motion import Motion
from stylemixer_jax.pipeline.tracking.strokes import Strokes
from stylemixer_jax.pipeline.tracking.votes import Votes
from stylemixer_jax.planes import Pixels, Plane

# With less of the frame trusted than this, there has been a cut.
CUT_BELOW = 0.45


class Tracker:
    def __init__(self) -> None:
        self._shot: Shot | None = None

    def advance(self, easel: Easel) -> Result:
        if not (self._shot and self._shot.goes_on_to(easel.photo.pixels)):
            self._shot = Shot(easel.photo.pixels, _automatic_area(easel))
        return easel.paint(self._shot)


class Shot:
    """The frames from one cut to the next. It steadies the latest of them."""

    def __init__(self, pixels: Pixels, automatic: Plane) -> None:
        self._pixels, self._automatic = pixels, automatic
        self._step, self._trust = Motion.none(pixels), np.zeros_like(automatic)
        self._votes: Votes | None = None
        self._strokes = Strokes()

    def goes_on_to(self, pixels: Pixels) -> bool:
        if pixels.shape != self._pixels.shape:
            return False
        self._step, self._pixels = Motion.between(self._pixels, pixels), pixels
        self._trust = self._step.trust(pixels)
        return self._trust.mean() >= CUT_BELOW

    def assignment(self, own: Assignment) -> Assignment:
        self._weights, free = own.weights, self._automatic
        if self._votes is None:
            self._votes = Votes(own.weights)
        elif free.any():
            # Masks are fixed to the frame, so what comes out from under one is new.
            trust = self._trust * free * (self._step.carry(free) > 0.5)
            held = self._votes.steadied(own.weights, self._step, trust)
            self._weights = used(
                (x, np.where(free, held.get(x, 0), own.weights.get(x, 0)))
                for x in sorted(held | own.weights)
            )
        return own._replace(weights=self._weights)

    def paint(self, own: Pixels) -> Pixels:
        return self._strokes.steadied(own, self._weights, self._pixels, self._step)


def _automatic_area(easel: Easel) -> Plane:
    """1 where a vote decides on the painting, and else 0."""
    photo = easel.photo
    masks = easel.masks.fitted(photo.upright.size, photo.crop).painted if easel.masks else []
    is_voted = len(easel.styles) > 1 and easel.options.fusion != "blend"
    return np.float32(is_voted) * (by_masks(masks, photo.canvas.size)[1] > 1 - NEGLIGIBLE)

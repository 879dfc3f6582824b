"""Keeps strokes on the things that they were painted on.

Averaging each frame with the last would blur them: every frame has other strokes, and resampling
adds up. So the paint of a key frame is resampled only once for each later frame, and dissolves into
the next key's at full contrast.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stylemixer_jax.pipeline.stages.assign import Weights
from stylemixer_jax.pipeline.tracking.motion import Motion, blurred
from stylemixer_jax.planes import Pixels, Plane, to_pixels

KEY_FRAMES = 12
# In pixels: the size of the detail that dissolving dulls, and the reach of its measure.
DETAIL, SURROUNDINGS = 1.5, 6
# Paint from this near a key's edge fades out, so that the edge does not travel into the picture.
EDGE = 6

Paint = Float[np.ndarray, "height width 3"]


class Key(NamedTuple):
    motion: Motion
    paint: Pixels
    contrast: Plane
    weights: Weights


class Strokes:
    """Those of one shot."""

    def __init__(self) -> None:
        self._keys: list[Key] = []
        self._count = 0

    def steadied(self, own: Pixels, weights: Weights, pixels: Pixels, step: Motion) -> Pixels:
        fresh = Key(Motion.none(pixels), own, _contrast(_detail(own)), weights)
        keys = [key._replace(motion=key.motion.then(step)) for key in self._keys]
        age, self._count = self._count % KEY_FRAMES, self._count + 1
        self._keys = [*keys[-1:], fresh] if age == 0 else keys
        if not keys:
            return own
        # Each layer covers the one before: the frame's own paint, the newer key, the older key.
        paint, contrast = own.astype(np.float32), fresh.contrast
        for key, opacity in zip(self._keys[::-1], (1, 1 - age / KEY_FRAMES), strict=False):
            cover = opacity * _validity(key, weights, pixels)
            paint += cover[..., None] * (key.motion.carry(key.paint, sharp=True) - paint)
            contrast = contrast + cover * (key.motion.carry(key.contrast) - contrast)
        detail = _detail(paint)
        return to_pixels(paint + detail * ((contrast + 1) / (_contrast(detail) + 1) - 1)[..., None])


def _validity(key: Key, weights: Weights, pixels: Pixels) -> Plane:
    """How far a key shows the same thing in the same painting."""
    shared = key.weights.keys() & weights.keys()
    same = sum(np.minimum(key.motion.carry(key.weights[x]), weights[x]) for x in shared)
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 1 for n in pixels.shape[:2])
    depth = np.minimum.outer(rows, columns).clip(max=EDGE)
    return key.motion.trust(pixels) * same * (key.motion.carry(depth) / depth).clip(max=1)


def _detail(paint: Paint | Pixels) -> Paint:
    return paint - blurred(paint, DETAIL)


def _contrast(detail: Paint) -> Plane:
    return blurred(np.abs(detail).mean(-1), SURROUNDINGS)

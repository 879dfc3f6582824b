"""Where each pixel of a frame was in an earlier one."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stylemixer_jax.errors import missing_extra
from stylemixer_jax.planes import Pixels, Plane

try:
    import cv2
except ImportError:
    raise missing_extra("video", "video") from None

# Motion is trusted where it predicts the new frame's colours to about this, out of 255.
TOLERANCE = 15
# Motion is estimated at no less than this size, which the estimator's pyramid needs.
MIN_FLOW_SIDE = 64


class Motion(NamedTuple):
    """`flow` leads from each pixel to its place in the frame `before`, in x and y."""

    before: Pixels
    flow: Float[np.ndarray, "height width 2"]

    @classmethod
    def between(cls, before: Pixels, now: Pixels) -> "Motion":
        height, width, _ = now.shape
        padding = ((0, max(MIN_FLOW_SIDE - height, 0)), (0, max(MIN_FLOW_SIDE - width, 0)))
        first, second = (np.pad(x.mean(-1), padding).astype(np.uint8) for x in (now, before))
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        flow = estimator.calc(first, second, None)  # type: ignore[call-overload]
        return cls(before, flow[:height, :width])

    @classmethod
    def none(cls, pixels: Pixels) -> "Motion":
        return cls(pixels, np.zeros((*pixels.shape[:2], 2), np.float32))

    def then(self, step: "Motion") -> "Motion":
        return Motion(self.before, step.flow + step.carry(self.flow))

    def carry(self, x: np.ndarray, sharp: bool = False) -> np.ndarray:
        """A picture or plane of the frame before, moved to where its pixels are now."""
        method = cv2.INTER_LANCZOS4 if sharp else cv2.INTER_LINEAR
        source = np.ascontiguousarray(x, np.float32)
        return cv2.remap(source, *self._origins(), method, None, cv2.BORDER_REPLICATE)

    def trust(self, now: Pixels) -> Plane:
        """From 1 where a pixel is one that was there before, to 0 where it is new."""
        (x, y), (height, width, _) = self._origins(), now.shape
        inside = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
        error = blurred(np.abs(self.carry(self.before, sharp=True) - now).max(-1), 2)
        return inside * np.exp(-((error / TOLERANCE) ** 4))

    def _origins(self) -> tuple[Plane, Plane]:
        rows, columns = np.indices(self.flow.shape[:2], np.float32)
        return columns + self.flow[..., 0], rows + self.flow[..., 1]


def blurred(x: np.ndarray, radius: float) -> np.ndarray:
    return cv2.GaussianBlur(np.asarray(x, np.float32), (0, 0), radius)

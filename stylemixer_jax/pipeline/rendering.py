"""Stage 4, render: decodes the assigned styles onto the canvas."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.pipeline.assigning import Assignment
from stylemixer_jax.pipeline.encoding import Encoded
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.resampling import padded, to_grid


class Renderer:
    """Keeps each style's decoded layer, so that a new assignment costs only the joining."""

    def __init__(self, matches: Matches, alpha: float) -> None:
        self.matches, self._alpha = matches, alpha
        self._layers: dict[Encoded, UInt8[np.ndarray, "height width 3"]] = {}

    def render(self, assignment: Assignment) -> UInt8[np.ndarray, "height width 3"]:
        photo, styles = self.matches.photo, self.matches.styles
        if self._alpha == 0:
            return photo.pixels
        painted = self.layer(styles[0]) if len(styles) == 1 else self._mixed(assignment)
        if self._alpha < 1:
            # The network's copy of the photo is not the photo. Its error fades in with alpha.
            error = photo.pixels.astype(np.float32) - self.layer(photo)
            painted = to_pixels(painted + (1 - self._alpha) * error)
        return painted

    def layer(self, style: Encoded) -> UInt8[np.ndarray, "height width 3"]:
        """The whole canvas in one style."""
        if style not in self._layers:
            self._layers[style] = self._decode(self.matches.merged(style))
        return self._layers[style]

    def _mixed(self, assignment: Assignment) -> UInt8[np.ndarray, "height width 3"]:
        pairs = zip(self.matches.styles, assignment.weights, strict=True)
        used = [(style, weight) for style, weight in pairs if weight.max() > 1e-3]
        if not assignment.apart:
            merged = [self.matches.merged(style) for style, _ in used]
            weights = [padded(to_grid(x), merged[0].shape[1:3], "edge") for _, x in used]
            return self._decode(_join(merged, weights))
        # Summed in float64, so that the order of the styles cannot show in the rounding.
        painted = np.zeros(self.matches.photo.pixels.shape)
        for style, weight in used:
            painted += weight[..., None] * self.layer(style)
        return to_pixels(painted)

    def _decode(self, merged: Maps) -> UInt8[np.ndarray, "height width 3"]:
        photo = self.matches.photo
        if self._alpha < 1:
            merged = self._alpha * merged + (1 - self._alpha) * self.matches.merged(photo)
        pixels = photo.engine.decode(merged, photo.encoding.inside)
        return pixels[: photo.canvas.height, : photo.canvas.width]


def to_pixels(levels: Float[np.ndarray, "height width 3"]) -> UInt8[np.ndarray, "height width 3"]:
    return np.rint(levels).clip(0, 255).astype(np.uint8)


@jax.jit
def _join(maps: list[Maps], weights: list[Float[Array, "height width"]]) -> Maps:
    weighted = (x * weight[..., None] for x, weight in zip(maps, weights, strict=True))
    return jnp.asarray(sum(weighted), maps[0].dtype)

"""Stage 4, render: decodes the assigned styles onto the canvas."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.pipeline.assigning import Assignment
from stylemixer_jax.pipeline.encoding import Encoded
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.resampling import padded, to_grid


class Renderer:
    """Keeps each style's decoded layer, so that a new assignment costs only the joining."""

    def __init__(self, matches: Matches, alpha: float) -> None:
        self.matches, self._alpha = matches, alpha
        self._layers: dict[Encoded, Float[np.ndarray, "height width 3"]] = {}

    def render(self, assignment: Assignment) -> Float[np.ndarray, "height width 3"]:
        matches, photo = self.matches, self.matches.photo
        if self._alpha == 0:
            return photo.pixels
        pairs = zip(matches.styles, assignment.weights, strict=True)
        used = [(style, weight) for style, weight in pairs if weight.max() > 1e-3]
        if assignment.apart:
            # Summed in float64, so that the order of the styles cannot show in the rounding.
            painted = np.zeros(photo.pixels.shape)
            for style, weight in used:
                painted += weight[..., None] * self.layer(style)
        else:
            merged = [matches.merged(style) for style, _ in used]
            weights = [padded(to_grid(x), merged[0].shape[1:3], "edge") for _, x in used]
            painted = self._decode(_join(merged, weights))
        if self._alpha < 1:
            # The network's copy of the photo is not the photo. Its error fades in with alpha.
            painted = painted + (1 - self._alpha) * (photo.pixels - self.layer(photo))
        return painted.clip(0, 1).astype(np.float32)

    def layer(self, style: Encoded) -> Float[np.ndarray, "height width 3"]:
        """The whole canvas in one style."""
        if style not in self._layers:
            self._layers[style] = self._decode(self.matches.merged(style))
        return self._layers[style]

    def _decode(self, merged: Maps) -> Float[np.ndarray, "height width 3"]:
        photo = self.matches.photo
        if self._alpha < 1:
            merged = self._alpha * merged + (1 - self._alpha) * self.matches.merged(photo)
        pixels = photo.engine.decode(merged, photo.encoding.extent)
        pixels = pixels[: photo.canvas.height, : photo.canvas.width]
        if not np.isfinite(pixels).all():
            raise StyleMixerError("the model gave a non-finite result; its weights may be damaged")
        return pixels.clip(0, 1)


@jax.jit
def _join(maps: list[Maps], weights: list[Float[Array, "height width"]]) -> Maps:
    return jnp.asarray(sum(x * weight[..., None] for x, weight in zip(maps, weights, strict=True)))

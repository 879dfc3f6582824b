"""A change to a picture as a Laplacian pyramid, in the colours that its painting varies in."""

import jax
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.planes import Layers, Plane, resized_layers

type Picture = Float[Array, "height width 3"]
type Bands = list[Float[Array, "paintings rows columns 3"]]

# How fast each band moves, from fine to coarse.
GAINS = (0.7, 1.0, 1.0, 0.7, 0.5, 0.4)


def band_shapes(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    return [(-(-shape[0] // 2**band), -(-shape[1] // 2**band)) for band in range(len(GAINS))]


def color_roots(painting: Layers, weight: Plane) -> Float[np.ndarray, "bands 3 3"]:
    """The root of the painting's colour covariance in each band. A grey painting's are grey."""
    stacked = np.dstack([painting, weight])
    levels = [resized_layers(stacked, shape[::-1]) for shape in band_shapes(weight.shape)]
    roots = []
    for level, coarser in zip(levels, [*levels[1:], 0 * levels[-1]], strict=True):
        band = level - resized_layers(coarser, level.shape[1::-1])
        _, variances, axes = _principal_axes(band[..., :3], level[..., 3].clip(1e-9))
        roots.append(axes * np.sqrt(variances) @ axes.T)
    return np.array(roots, np.float32)


def collapse(
    bands: Bands, roots: Float[Array, "paintings bands 3 3"]
) -> Float[Array, "paintings height width 3"]:
    change = 0 * bands[-1]
    for index, band in reversed(list(enumerate(bands))):
        colored = sum(band[..., i, None] * roots[:, None, None, index, i] for i in range(3))
        change = jax.image.resize(change, band.shape, "linear") + GAINS[index] * colored
    return change


def within_colors(picture: Layers, weight: Plane, colors: Float[np.ndarray, "samples 3"]) -> Layers:
    """Shrinks the picture along each axis in which it spreads further than the `colors` do."""
    mean, variances, axes = _principal_axes(colors, np.ones(len(colors)))
    along = (picture - mean) @ axes
    spread = np.average(along**2, (0, 1), weight + 1e-9)
    return mean + along * np.sqrt((variances / (spread + 1e-12)).clip(0, 1)) @ axes.T


def _principal_axes(
    colors: Float[np.ndarray, "... 3"], weight: Float[np.ndarray, "..."]
) -> tuple[Float[np.ndarray, "3"], Float[np.ndarray, "3"], Float[np.ndarray, "3 3"]]:
    """The mean, the variances and their axes."""
    colors, weight = colors.reshape(-1, 3), weight.ravel()
    variances, axes = np.linalg.eigh(np.cov(colors.T, aweights=weight, bias=True))
    return np.average(colors, 0, weight), variances.clip(0), axes

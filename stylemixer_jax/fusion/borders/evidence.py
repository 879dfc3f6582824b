"""What speaks for each label at each place in a photo, and against a border there."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from PIL import Image
from scipy import linalg, ndimage

from stylemixer_jax.fusion.tuning import Tuning
from stylemixer_jax.planes import resized

# Evidence is gathered in squares of this many pixels a side.
SQUARE = 4
type Squares = Float[np.ndarray, "labels down across"]
type Cells = Float[np.ndarray, "labels rows columns"]


def border_prices(
    colors: Float[np.ndarray, "height width 3"], tuning: Tuning
) -> Float[np.ndarray, "2 height width"]:
    """For parting each pixel from the one below, and to its right: 1 in plain colour."""
    steps = (np.diff(colors, axis=i, append=colors.take([-1], i)) for i in (0, 1))
    contrast = np.stack([np.einsum("yxc,yxc->yx", x, x) for x in steps])
    # Amid texture, an edge has to be stronger to count.
    around = ndimage.gaussian_filter(Image.fromarray(contrast.mean(0)).reduce(SQUARE), 1)
    texture = tuning.texture * resized(around, colors.shape[1::-1])
    return 1 / (1 + contrast / (tuning.edge_step**2 + texture))


def color_bins(
    colors: Float[np.ndarray, "down across 3"], step: float
) -> Int[np.ndarray, "down across"]:
    corners = ((colors - colors.min((0, 1))) / step).astype(int)
    return np.ravel_multi_index(np.moveaxis(corners, -1, 0), corners.max((0, 1)) + 1)


def by_color(bins: Int[np.ndarray, "down across"], shares: Squares, rare: float) -> Squares:
    """The log-likelihood of each square's colour among those that a label now has."""
    counts = np.stack([np.bincount(bins.ravel(), x.ravel()) for x in shares])
    return np.log(counts / (counts.sum(1, keepdims=True) + 1) + rare)[:, bins]


def by_place(cells: Cells, blur: float, grid: tuple[int, ...]) -> Squares:
    near = ndimage.gaussian_filter(cells, (0, blur, blur), mode="nearest")
    # Floored, so that distance alone cannot forbid a label.
    return np.log(regridded(near, grid) + 0.01)


def token_regression(
    tokens: Float[np.ndarray, "rows columns channels"], ridge: float
) -> Callable[[Squares], Squares]:
    """Shares as a linear function of the tokens has them. A token astride a border gets half."""
    x = (tokens - tokens.mean((0, 1))).reshape(-1, tokens.shape[-1])
    factors = linalg.cho_factor(x.T @ x + ridge * np.eye(x.shape[1], dtype=x.dtype))

    def fitted(shares: Squares) -> Squares:
        y = regridded(shares, tokens.shape[:2]).reshape(len(shares), -1).T
        fit = x @ linalg.cho_solve(factors, x.T @ y) + y.mean(0)
        cells = fit.T.reshape(-1, *tokens.shape[:2])
        return regridded(cells, shares.shape[1:], Image.Resampling.BICUBIC).clip(0, 1)

    return fitted


def regridded(
    planes: Float[np.ndarray, "labels height width"],
    shape: tuple[int, ...],
    method: Image.Resampling = Image.Resampling.BILINEAR,
) -> Float[np.ndarray, "labels rows columns"]:
    return np.stack([resized(x, (shape[1], shape[0]), method) for x in planes])

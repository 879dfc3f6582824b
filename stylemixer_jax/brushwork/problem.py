"""Sets out what refinement needs at one scale: a start, the photo and the paintings' samples."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from stylemixer_jax.brushwork.bands import Picture, color_roots, within_colors
from stylemixer_jax.brushwork.faces import in_need
from stylemixer_jax.brushwork.halos import Rings
from stylemixer_jax.brushwork.sampling import LEVEL_OF, Positions, sampled
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.planes import Layers, Plane, Size, resized_layers, rounded_up

# Samples of each layer of each painting. A step matches against a part of them.
STOCK = 4096
# The share of a painting's shorter side that is left out all round. Scans have white edges.
RIM = 0.02
# From this level on a feature can hold an eye, so a painting's face serves only the photo's faces.
EYE_LEVEL = 2
# What that takes off a likeness of meaning.
NO_FACE = 4.0


class Subject(NamedTuple):
    """A photo or a painting. Its maps may each have any resolution."""

    # The size that a zoom of 1 stands for.
    size: Size
    colors: Layers
    opacity: Layers
    # What DINOv2 sees.
    meaning: Layers
    faces: Layers

    def size_at(self, zoom: float) -> Size:
        return max(round(zoom * self.size[0]), 1), max(round(zoom * self.size[1]), 1)

    def at(
        self,
        zoom: float,
        layers: Layers,
        margin: Literal["reflect", "constant"] = "reflect",
        method: Image.Resampling = Image.Resampling.BILINEAR,
    ) -> Layers:
        """With a margin at the right and bottom, so that like sizes share a compilation."""
        size, padded = self.size_at(zoom), (int(zoom * x) for x in rounded_up(self.size))
        across, down = (x - inside for x, inside in zip(padded, size, strict=True))
        return np.pad(
            resized_layers(layers, size, method), ((0, down), (0, across), (0, 0)), margin
        )


class Stock(NamedTuple):
    """What a painting offers. `values` go by layer, and `meaning` by level."""

    values: list[Float[Array, "samples channels"]]
    meaning: list[Float[Array, "samples dims"]]
    roots: Float[Array, "bands 3 3"]


class Problem(NamedTuple):
    start: Picture
    photo: Picture
    # The photo's last layer.
    content: Float[Array, "rows columns channels"]
    weights: Float[Array, "height width paintings"]
    opacity: Float[Array, "height width 1"]
    meaning: Float[Array, "down across dims"]
    faces: Float[Array, "height width 1"]
    rings: Rings
    # Stacked along a leading axis.
    stocks: Stock


def looked_up(guide: Any, at: Any, shape: tuple[int, ...]) -> Any:
    """A map of any resolution, at the middles of cells of a grid of `shape`."""
    rows, columns = ((at + 0.5) * (np.array(guide.shape[:2]) / shape)).astype(int).T
    return guide[rows, columns]


def take_stock(
    vgg: Callable[[], Encoder], painting: Subject, suited: Layers, zoom: float, last: int, seed: int
) -> Stock:
    colors = painting.at(zoom, painting.colors, method=Image.Resampling.LANCZOS)
    weight = painting.at(zoom, without_rim(painting.opacity[..., 0])[..., None], "constant")
    at, meanings = [], []
    rng = np.random.default_rng(seed)
    for level in range(LEVEL_OF[last] + 1):
        shape = len(weight) >> level, weight.shape[1] >> level
        # Cells that are only partly painting see the false edge where it ends.
        odds = resized_layers(weight, shape[::-1]).ravel().astype(float) ** 4 + 1e-30
        odds *= resized_layers(painting.at(1 / 8, suited), shape[::-1]).ravel()
        drawn = rng.choice(len(odds), STOCK, p=odds / odds.sum())
        at.append(np.stack(np.unravel_index(drawn, shape), 1))
        meaning = np.dstack([painting.meaning, painting.faces * (level >= EYE_LEVEL)])
        meanings.append(looked_up(painting.at(1 / 8, meaning), at[-1], shape))
    values, roots = _samples(vgg, colors, at, last), color_roots(colors, weight[..., 0])
    return Stock(values, *jax.device_put((meanings, roots), values[0].device))


def pose(
    vgg: Callable[[], Encoder],
    photo: Subject,
    zoom: float,
    last: int,
    start: Layers,
    weights: Layers,
    rings: Rings,
    stocks: Sequence[Stock],
) -> Problem:
    start, colors = (
        photo.at(zoom, x, method=Image.Resampling.LANCZOS) for x in (start, photo.colors)
    )
    weights, opacity = photo.at(zoom, weights), photo.at(zoom, photo.opacity, "constant")
    within = sum(
        weight[..., None] * within_colors(start, weight * opacity[..., 0], np.asarray(x.values[0]))
        for weight, x in zip(np.moveaxis(weights, 2, 0), stocks, strict=True)
    )
    meaning = photo.at(1 / 8, np.dstack([photo.meaning, NO_FACE * (photo.faces - 1)]))
    content, faces = _last_layer(vgg, colors, last), photo.at(zoom, in_need(photo.faces))
    maps = (np.asarray(within, np.float32), colors, content, weights, opacity, meaning, faces)
    return Problem(*jax.device_put((*maps, rings, _stacked(stocks)), content.device))


def without_rim(opacity: Plane) -> Plane:
    """All but nothing in the rim, which still counts if nothing else does."""
    rim = int(RIM * min(opacity.shape))
    inside = np.ones(np.array(opacity.shape) - 2 * rim, np.float32)
    return opacity * np.pad(inside, rim, constant_values=0.01)


@jax.jit
def _stacked(stocks: Sequence[Stock]) -> Stock:
    return jax.tree.map(lambda *x: jnp.stack(x), *stocks)


@functools.partial(jax.jit, static_argnames="last")
def _samples(
    vgg: Callable[[], Encoder], picture: Picture, at: list[Positions], last: int
) -> list[Float[Array, "samples channels"]]:
    return sampled(vgg(), picture, last, at, Conv.plainly)


@functools.partial(jax.jit, static_argnames="last")
def _last_layer(
    vgg: Callable[[], Encoder], picture: Picture, last: int
) -> Float[Array, "rows columns channels"]:
    shape = [length >> LEVEL_OF[last] for length in picture.shape[:2]]
    everywhere = [jnp.indices(shape).reshape(2, -1).T] * (LEVEL_OF[last] + 1)
    return _samples(vgg, picture, everywhere, last)[-1].reshape(*shape, -1)

"""Stage 1, encode: a picture as the networks see it. Each encoding is made when first needed."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image

from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.model.dinov2 import PATCH
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.resampling import grid_shape, padded, resized, to_grid
from stylemixer_jax.pipeline.sizes import Size, rounded_up, token_grid


class Tokens(NamedTuple):
    """DINOv2's view of each cell of a grid, and how much the cell counts."""

    # From the middle of the network, where a token still describes only its own cell.
    appearance: Float[np.ndarray, "rows columns channels"]
    meaning: Float[np.ndarray, "rows columns channels"]
    valid: Float[np.ndarray, "rows columns"]


class Encoded:
    # The side of a square with as many of DINOv2's tokens as the picture gets.
    token_side: int

    def __init__(self, engine: Engine, picture: Image.Image, size: Size) -> None:
        self.engine = engine
        if picture.mode == "RGBA":
            # Premultiplying erases the colours that nobody can see, even without a resize.
            picture = picture.convert("RGBa")
        self.canvas = picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
        self.opacity = np.ones(size[::-1], np.float32)
        if self.canvas.mode == "RGBa":
            rgba = np.array(self.canvas.convert("RGBA"))
            if (visible := rgba[..., 3] > 0).any():
                self.opacity = rgba[..., 3] / np.float32(rgba[..., 3].max())
                # The mean colour draws a fainter outline round the visible part than black would.
                rgba[~visible] = rgba[visible].mean(0)
            self.canvas = Image.fromarray(rgba[..., :3])
        self.pixels = np.asarray(self.canvas)

    @functools.cached_property
    def encoding(self) -> Encoding:
        """Of the canvas and a margin at its right and bottom, which counts for nothing."""
        width, height = rounded_up(self.canvas.size)
        margins = ((0, height - self.canvas.height), (0, width - self.canvas.width), (0, 0))
        valid = padded(to_grid(self.opacity), grid_shape((width, height)))
        extent = np.array(self.canvas.size[::-1], np.int32)
        return self.engine.encode(np.pad(self.pixels, margins), valid, extent)

    @functools.cached_property
    def encoding_with_meaning(self) -> Encoding:
        """With DINOv2's tokens interpolated to the encoding's positions."""
        tokens, (_, *shape, _) = self.tokens.meaning, self.encoding.pyramid.shape
        down, across = (
            padded(resized(np.eye(cells), (cells, length)), (with_margin, cells))
            for cells, length, with_margin in zip(
                tokens.shape, grid_shape(self.canvas.size), shape, strict=False
            )
        )
        meaning = np.einsum("yr,xc,rcd->yxd", down, across, tokens, optimize=True)
        return self.encoding._replace(meaning=meaning[None])

    def without_margin(self, maps: Maps | Planes) -> Float[np.ndarray, "rows columns ..."]:
        rows, columns = grid_shape(self.canvas.size)
        return np.asarray(maps, np.float32)[0, :rows, :columns]

    @functools.cached_property
    def tokens(self) -> Tokens:
        columns, rows = token_grid(self.canvas.size, self.token_side)
        small = self.canvas.resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC)
        appearance, meaning = self.engine.tokens(np.asarray(small))
        return Tokens(appearance, meaning, resized(self.opacity, (columns, rows)))


class Photo(Encoded):
    """`picture` has the result's size, and `canvas` the size that it is painted at."""

    token_side = 28

    def __init__(self, engine: Engine, picture: Image.Image, size: Size) -> None:
        super().__init__(engine, picture, size)
        self.picture = picture

    def on_canvas(self) -> "Photo":
        """The same photo, with a result no larger than the canvas."""
        size = self.canvas.size
        return Photo(self.engine, self.picture.resize(size, Image.Resampling.LANCZOS), size)


class Style(Encoded):
    """An encoded painting. Pass it wherever a painting goes, to encode it only once."""

    token_side = 18

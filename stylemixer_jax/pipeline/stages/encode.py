"""Encode: a canvas as the networks see it."""

import numpy as np
from PIL import Image

from stylemixer_jax.fusion.semantic_matcher import Tokens
from stylemixer_jax.model.dinov2 import PATCH
from stylemixer_jax.model.encoding import Encoding
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.sizes import token_grid
from stylemixer_jax.planes import Plane, grid_shape, padded, resized, rounded_up, to_grid


def encode(engine: Engine, canvas: Image.Image, opacity: Plane) -> Encoding:
    """Of the canvas and a margin at its right and bottom, which counts for nothing."""
    size = rounded_up(canvas.size)
    pixels, valid = (
        np.asarray(canvas.crop((0, 0, *size))),
        padded(to_grid(opacity), grid_shape(size)),
    )
    return engine.encode(pixels, valid, np.array(opacity.shape, np.int32))


def tokenize(engine: Engine, canvas: Image.Image, opacity: Plane, side: int) -> Tokens:
    """About as many of DINOv2's tokens as a `side`×`side` square has."""
    columns, rows = token_grid(canvas.size, side)
    small = canvas.resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC)
    appearance, meaning = engine.tokens(np.asarray(small))
    return Tokens(appearance, meaning, resized(opacity, (columns, rows)))


def with_meaning(encoding: Encoding, tokens: Tokens) -> Encoding:
    """With the tokens interpolated to the encoding's positions."""
    lengths = tokens.valid.shape, np.asarray(encoding.inside), encoding.pyramid.shape[1:3]
    down, across = (
        padded(resized(np.eye(cells), (cells, inside)), (with_margin, cells))
        for cells, inside, with_margin in zip(*lengths, strict=True)
    )
    meaning = np.einsum("yr,xc,rcd->yxd", down, across, tokens.meaning, optimize=True)
    return encoding._replace(meaning=meaning[None])

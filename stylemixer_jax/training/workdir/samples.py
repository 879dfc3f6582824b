"""A sheet of the same bundled pairs at every checkpoint, to follow a run by eye."""

import functools

import jax
import numpy as np
from jaxtyping import Array, UInt8
from PIL import Image, ImageOps

from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.sheets import contact_sheet
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.storage import EXAMPLES
from stylemixer_jax.weights.folder import SavedModel
from stylemixer_jax.weights.tensors import Tensors, network_from

PAIRS = 3


def sample_sheet(model: SavedModel, size: int) -> Image.Image:
    photos, paintings = (
        [
            ImageOps.fit(read_picture(path), (size, size))
            for path in sorted(folder.iterdir())[:PAIRS]
        ]
        for folder in (EXAMPLES / "photos", EXAMPLES / "paintings")
    )
    pixels = _stylize(model.config, model.tensors, np.array(photos), np.array(paintings))
    results = map(Image.fromarray, np.asarray(pixels))
    rows = [
        [("photo", photo), ("painting", painting), ("result", result)]
        for photo, painting, result in zip(photos, paintings, results, strict=True)
    ]
    return contact_sheet(rows, size)


@functools.partial(jax.jit, static_argnames="config")
def _stylize(
    config: ModelConfig,
    tensors: Tensors,
    photos: UInt8[Array, "pairs size size 3"],
    paintings: UInt8[Array, "pairs size size 3"],
) -> UInt8[Array, "pairs size size 3"]:
    results = network_from(config, tensors)(photos / 255, paintings / 255)
    return (255 * results.clip(0, 1)).round().astype(np.uint8)

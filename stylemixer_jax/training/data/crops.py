"""An endless, seeded stream of crops, any of which can be asked for by its position."""

import logging
from collections.abc import Callable

import grain
import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageEnhance

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import decode
from stylemixer_jax.media.writing import on_white
from stylemixer_jax.planes import Pixels, to_pixels
from stylemixer_jax.training.config import Stage
from stylemixer_jax.training.data.sources import Source

Variation = Callable[[Image.Image, Stage, np.random.Generator], Pixels]

# If a bad file's replacements are all bad too, the source is beyond use.
MAX_ATTEMPTS = 32

log = logging.getLogger(__name__)


class CropStream:
    def __init__(
        self, source: Source, seed: int, mirror: bool = False, vary: Variation | None = None
    ) -> None:
        self._source, self._seed, self._mirror, self._vary = source, seed, mirror, vary
        self._order = grain.MapDataset.range(len(source)).shuffle(seed).repeat()
        self._named: set[int] = set()

    def crop(self, position: int, stage: Stage) -> tuple[UInt8[np.ndarray, "size size 3"], int]:
        """The crop at `position`, and how many bad files were passed over to make it.

        This never raises, since one host that stops alone leaves the others waiting. After
        `MAX_ATTEMPTS` bad files the crop is blank, and the count makes every host stop.
        """
        rng = np.random.default_rng([self._seed, position])
        short_side = int(rng.integers(*stage.short_side, endpoint=True))
        index = self._order[position]
        assert index is not None
        for bad in range(MAX_ATTEMPTS):
            try:
                picture = decode(*self._source.file(index), short_side)
            except StyleMixerError as error:
                if index not in self._named:
                    self._named.add(index)
                    log.warning("Bad file, replaced by another: %s", error)
                index = int(rng.integers(len(self._source)))
            else:
                crop = random_crop(picture, short_side, stage.crop_size, rng)
                if self._mirror and rng.random() < 0.5:
                    crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
                return self._vary(crop, stage, rng) if self._vary else np.asarray(crop), bad
        return np.zeros((stage.crop_size, stage.crop_size, 3), np.uint8), MAX_ATTEMPTS


def random_crop(
    picture: Image.Image, short_side: int, size: int, rng: np.random.Generator
) -> Image.Image:
    """Resizes to `short_side` and crops at random, resampling only the part that is kept."""
    span = size * min(picture.size) / short_side
    left, top = (rng.uniform(0, length - span) for length in picture.size)
    box = (left, top, min(left + span, picture.width), min(top + span, picture.height))
    return on_white(picture.resize((size, size), Image.Resampling.BICUBIC, box, reducing_gap=3))


def recolored(crop: Image.Image, stage: Stage, rng: np.random.Generator) -> Pixels:
    """Museum pictures are mostly brown and muted, and the paintings that users bring are not."""
    crop = ImageEnhance.Color(crop).enhance(rng.uniform(0.9, 2.0))
    crop = ImageEnhance.Contrast(crop).enhance(rng.uniform(0.9, 1.5))
    channels = rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
    return np.asarray(crop)[..., channels]


def cut_out(crop: Image.Image, stage: Stage, rng: np.random.Generator) -> Pixels:
    """For the stage's share of crops, only an oval of it, anywhere on a ground of one colour."""
    pixels = np.asarray(crop)
    if rng.random() >= stage.cutouts:
        return pixels
    places = np.indices(crop.size).T / crop.width - rng.uniform(0, 1, 2)
    radii = rng.uniform(0.25, 0.65, 2)
    inside = (crop.width * radii.mean() * (1 - np.linalg.norm(places / radii, axis=-1))).clip(0, 1)
    ground = (rng.uniform(20, 250) + rng.uniform(0, 50) * rng.normal(size=3)).clip(0, 255)
    return to_pixels(ground + inside[..., None] * (pixels - ground))

"""An endless, seeded stream of crops, any of which can be asked for by its position."""

import logging

import grain
import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageEnhance

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import decode
from stylemixer_jax.media.writing import on_white
from stylemixer_jax.training.config import Stage
from stylemixer_jax.training.data.sources import Source

# If a bad file's replacements are all bad too, the source is beyond use.
MAX_ATTEMPTS = 32

log = logging.getLogger(__name__)


class CropStream:
    def __init__(self, source: Source, seed: int, mirror: bool, recolor: bool) -> None:
        self._source, self._seed, self._mirror, self._recolor = source, seed, mirror, recolor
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
                return _recolor(crop, rng) if self._recolor else np.asarray(crop), bad
        return np.zeros((stage.crop_size, stage.crop_size, 3), np.uint8), MAX_ATTEMPTS


def random_crop(
    picture: Image.Image, short_side: int, size: int, rng: np.random.Generator
) -> Image.Image:
    """Resizes to `short_side` and crops at random, resampling only the part that is kept."""
    span = size * min(picture.size) / short_side
    left, top = (rng.uniform(0, length - span) for length in picture.size)
    box = (left, top, min(left + span, picture.width), min(top + span, picture.height))
    return on_white(picture.resize((size, size), Image.Resampling.BICUBIC, box, reducing_gap=3))


def _recolor(crop: Image.Image, rng: np.random.Generator) -> UInt8[np.ndarray, "size size 3"]:
    """Museum pictures are mostly brown and muted, and the paintings that users bring are not."""
    crop = ImageEnhance.Color(crop).enhance(rng.uniform(0.9, 2.0))
    crop = ImageEnhance.Contrast(crop).enhance(rng.uniform(0.9, 1.5))
    channels = rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
    return np.asarray(crop)[..., channels]

"""All that later stages need of a photo or a painting."""

from typing import NamedTuple

from stylemixer_jax.model.arrays import Maps, Planes
from stylemixer_jax.model.margins import Lengths
from stylemixer_jax.model.paint import Paint, Underpainting
from stylemixer_jax.model.statistics import moments, normalize


class Encoding(NamedTuple):
    """Every map has relu4_1's size."""

    relu4_1: Maps
    # The feature pyramid's output: several levels in one map.
    pyramid: Maps
    # How much each position counts in statistics and as a key. A margin counts for nothing.
    valid: Planes | None
    inside: Lengths
    # For a model that carries paint.
    paint: Paint | None = None
    # For one that spares faces: how likely each position is to show one.
    faces: Maps | None = None
    # Unit vectors that say what each position shows. Attention favours keys of like meaning.
    meaning: Maps | None = None

    @property
    def normalized(self) -> Maps:
        return normalize(self.relu4_1, moments(self.relu4_1, self.valid))


class Merged(NamedTuple):
    """The decoder's input. Several may be averaged, position by position."""

    features: Maps
    under: Underpainting | None = None

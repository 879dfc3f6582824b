"""What the artist puts on the photo. Places are pixels of the upright photo, before any crop."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.planes import Size

type Point = tuple[float, float]


class Pin(NamedTuple):
    """The one thing at a pixel takes the style with that index, or with -1 stays the photo."""

    x: float
    y: float
    style: int
    # A point may mean a button, a coat or a person. 0 is the likeliest, 1 the next, and so round.
    reading: int = 0


class Stroke(NamedTuple):
    """The same for all within `radius` of a line."""

    points: tuple[Point, ...]
    radius: float
    style: int


type Mark = Pin | Stroke
type Pins = Sequence[tuple[float, float, int]]


def read_pins(pins: Pins | None, size: Size, styles: int) -> list[Pin]:
    try:
        plain = msgspec.to_builtins(() if pins is None else pins, enc_hook=lambda x: x.tolist())
        read = msgspec.convert(plain, list[tuple[float, float, int]], strict=False)
    except (msgspec.ValidationError, AttributeError) as error:
        raise StyleMixerError("pins: give a list of (x, y, index), with a whole index") from error
    for x, y, style in read:
        if not (0 <= x < size[0] and 0 <= y < size[1]):
            raise StyleMixerError(f"pins: {x:g},{y:g} is outside the {size[0]}×{size[1]} photo")
        if not UNTOUCHED <= style < styles:
            raise StyleMixerError(
                f"pins: an index runs from 0 to {styles - 1}, or is -1 for the photo, not {style}"
            )
    return [Pin(*pin) for pin in read]

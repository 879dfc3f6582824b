"""The pixels' path round the features: the painting's own grain, and none but its colours.

Pictures are whitened, painted on in that form, and coloured with the painting's mean and
covariance. Whatever the decoder does, a grey painting then gives a grey picture.
"""

from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import STRIDE, Images, Maps, Planes
from stylemixer_jax.model.margins import Framed, Lengths, from_cells
from stylemixer_jax.model.statistics import channel_mean
from stylemixer_jax.model.transport import carrying

# At each position of relu4_1: its pixels' mean colour, then their detail. All whitened.
Cells: TypeAlias = Float[Array, "batch height width 195"]
# Three rows that colour what is whitened, three that keep a change within the same colours, and
# the mean colour.
Palette: TypeAlias = Float[Array, "batch #height #width 21"]
Matrix: TypeAlias = Float[Array, "batch #height #width 9"]

# Whitening takes a smaller deviation than this for noise, and does not blow it up.
FAINTEST_COLOR = 0.02
# Only detail finer than this many pixels is carried. With more, the painting's subjects come too.
GRAIN = 4
# The decoder gives each pixel a change of colour, and three gates. These are theirs at first.
GATES = (0.3, 0.3, 0.0)


class Paint(NamedTuple):
    # As a photo, with all of the detail, and as a painting, with only the grain.
    whole: Cells
    grain: Cells
    palette: Palette


class Underpainting(NamedTuple):
    """What the decoder paints over."""

    photo: Cells
    # The painting's grain, laid out like the photo by attention.
    carried: Cells
    palette: Palette
    # How much of the decoder's work is used. At 0 the photo is only recoloured.
    boldness: Float[Array, "batch #height #width 1"]

    def layers(self, inside: Lengths) -> list[Images]:
        """The photo's broad colours and its detail, then the same of the carried paint."""
        return [
            layer
            for x in (self.photo, self.carried)
            for layer in (_smooth(Framed(x[..., :3], inside)), from_cells(x[..., 3:], STRIDE))
        ]

    def painted(self, outputs: Maps, inside: Lengths) -> Images:
        broad, detail, carried_broad, grain = self.layers(inside)
        keep, lay, tint = (outputs[..., 3 + i, None] + gate for i, gate in enumerate(GATES))
        palette, boldness = (
            x if x.shape[1:3] == (1, 1) else _smooth(Framed(x, inside))
            for x in (self.palette, self.boldness)
        )
        change = (keep - 1) * detail + lay * grain + tint * (carried_broad - broad)
        colored = _times(broad + detail + boldness * change, palette[..., :9]) + palette[..., 18:]
        return colored + _times(boldness * outputs[..., :3], palette[..., 9:18])


def paint_of(picture: Framed, valid: Planes | None) -> Paint:
    pixels, inside = picture.map(jnp.float32).cells(STRIDE)
    colors = pixels.reshape(*pixels.shape[:2], -1, 3)
    counted = None if valid is None else valid.repeat(STRIDE**2, axis=2)
    mean = channel_mean(colors, counted)
    # Not as a matrix product, whose long sums would round a faint colour's variance below 0.
    products = (colors - mean)[..., None] * (colors - mean)[..., None, :]
    covariance = channel_mean(products.reshape(*colors.shape[:3], 9), counted)
    whitening, sharper = (
        _inverse_root(covariance, x) for x in (FAINTEST_COLOR, FAINTEST_COLOR / 2)
    )
    coloring = _product(covariance, sharper)
    within = _product(whitening, coloring)

    white = Framed(
        from_cells(_times(colors - mean, whitening).reshape(pixels.shape), STRIDE),
        None if inside is None else STRIDE * inside,
    )

    def cells(size: int) -> Cells:
        detail = white.values - _smooth(white.averaged(size), size)
        parts = white.averaged(STRIDE), Framed(detail).cells(STRIDE)
        return jnp.concatenate([part.values for part in parts], axis=-1)

    return Paint(cells(STRIDE), cells(GRAIN), jnp.concatenate([coloring, within, mean], axis=-1))


def _inverse_root(covariance: Matrix, floor: float) -> Matrix:
    one = jnp.eye(3)[None].repeat(len(covariance), 0)
    return carrying(covariance.reshape(-1, 3, 3) + floor**2 * one, one).reshape(covariance.shape)


def _product(first: Matrix, second: Matrix) -> Matrix:
    return _times(first.reshape(-1, 1, 3, 3), second).reshape(first.shape)


def _smooth(cells: Framed, size: int = STRIDE) -> Maps:
    """`size` times as large, by linear interpolation."""
    batch, height, width, channels = cells.values.shape
    shape = batch, size * height, size * width, channels
    return jax.image.resize(cells.padded(0, "edge"), shape, "linear", precision="highest")


def _times(colors: Images, matrix: Matrix) -> Images:
    # Written out, as a product would be in bfloat16 on a TPU, and slow on a CPU.
    return jnp.asarray(sum(colors[..., i, None] * matrix[..., 3 * i : 3 * i + 3] for i in range(3)))

"""The pixels' path round the features: the painting's own grain, and none but its colours.

Pictures are whitened, painted on in that form, and coloured with the painting's mean and
covariance. Whatever the decoder does, a grey painting then gives a grey picture.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import STRIDE, Images, Maps, Planes
from stylemixer_jax.model.margins import Framed, Lengths, from_cells
from stylemixer_jax.model.statistics import channel_covariance, channel_mean
from stylemixer_jax.model.transport import carrying

# At each position of relu4_1: its pixels' mean colour, then the pixels or their grain. Whitened.
type Cells = Float[Array, "batch height width 195"]
# Three rows that colour what is whitened, three that whiten, and the mean colour.
type Palette = Float[Array, "batch #height #width 21"]
type Matrix = Float[Array, "batch #height #width 9"]
type Shares = Float[Array, "batch #height #width 1"]

# Whitening does not blow up a smaller deviation than this, or a nose would turn red.
SUBTLE = 0.06
# A painting's colours that vary by less than this are taken for noise.
FAINTEST_COLOR = 0.01
# Only detail finer than this many pixels is carried. With more, the painting's subjects come too.
GRAIN = 4
# The decoder gives each pixel a change of colour, and three gates. These are theirs at first.
GATES = (0.3, 0.3, 0.0)
# A face takes these shares of the changes broader than `GRAIN`, which blotch it, and of the finer.
ON_FACES = (0.25, 0.7)


class Paint(NamedTuple):
    cells: Cells
    palette: Palette

    def grain(self, inside: Lengths) -> Cells:
        white = Framed(_pixels(self.cells), None if inside is None else STRIDE * inside)
        return self._holding(white.values - white.averaged(GRAIN).interpolated(GRAIN))

    def without_detail(self) -> "Underpainting":
        broad = Framed(self.cells[..., :3]).interpolated(STRIDE)
        photo, carried = self._holding(broad), self._holding(jnp.zeros_like(broad))
        return Underpainting(photo, carried, self.palette, jnp.ones((1, 1, 1, 1)))

    def _holding(self, pixels: Images) -> Cells:
        return jnp.concatenate([self.cells[..., :3], Framed(pixels).cells(STRIDE).values], axis=-1)


class Layers(NamedTuple):
    """The photo's broad colours and its detail, then the same of the carried paint."""

    broad: Images
    detail: Images
    carried: Images
    grain: Images


class Underpainting(NamedTuple):
    """What the decoder paints over."""

    photo: Cells
    # The painting's grain, laid out like the photo by attention.
    carried: Cells
    palette: Palette
    # How much of the decoder's work is used. At 0 the photo is only recoloured.
    boldness: Shares
    faces: Shares | None = None

    def layers(self, inside: Lengths) -> Layers:
        broad, carried = (
            Framed(x[..., :3], inside).interpolated(STRIDE) for x in (self.photo, self.carried)
        )
        return Layers(broad, _pixels(self.photo) - broad, carried, _pixels(self.carried))

    def painted(self, outputs: Framed, layers: Layers) -> Images:
        def spread(x: Maps) -> Maps:
            return x if x.shape[1:3] == (1, 1) else outputs.reduced(x, STRIDE).interpolated(STRIDE)

        broad, detail, carried, grain = layers
        keep, lay, tint = (outputs.values[..., 3 + i, None] + x for i, x in enumerate(GATES))
        palette = spread(self.palette)
        change = (keep - 1) * detail + lay * grain + tint * (carried - broad)
        change += _times(outputs.values[..., :3], palette[..., 9:18])
        if self.faces is not None:
            tones = outputs._replace(values=change).averaged(GRAIN).interpolated(GRAIN)
            gentle = ON_FACES[0] * tones + ON_FACES[1] * (change - tones)
            change += spread(self.faces) * (gentle - change)
        white = broad + detail + spread(self.boldness) * change
        return _times(white, palette[..., :9]) + palette[..., 18:]


def paint_of(picture: Framed, valid: Planes | None) -> Paint:
    cells = picture.map(jnp.float32).cells(STRIDE).values
    # The covariance at each place in a cell, plus that between places. One long sum over all
    # pixels would be slower, and would round a faint colour's variance below 0.
    places = channel_mean(cells, valid).reshape(-1, STRIDE, STRIDE, 3)
    blocks = channel_covariance(cells, valid).reshape(-1, STRIDE**2, 3, STRIDE**2, 3)
    covariance = jnp.trace(blocks, axis1=1, axis2=3) / STRIDE**2 + channel_covariance(places)
    mean, covariance = channel_mean(places), covariance.reshape(-1, 1, 1, 9)

    whitening = _inverse_root(covariance, SUBTLE)
    coloring = _product(covariance, _inverse_root(covariance, FAINTEST_COLOR))
    white = _times(cells.reshape(*cells.shape[:2], -1, 3) - mean, whitening).reshape(cells.shape)
    # As a product, since sums over every third number are slow on a CPU.
    means = jnp.matmul(white, jnp.tile(jnp.eye(3), (STRIDE**2, 1)) / STRIDE**2, precision="highest")
    palette = jnp.concatenate([coloring, whitening, mean], axis=-1)
    return Paint(jnp.concatenate([means, white], axis=-1), palette)


def _pixels(cells: Cells) -> Images:
    return from_cells(cells[..., 3:], STRIDE)


def _inverse_root(covariance: Matrix, floor: float) -> Matrix:
    one = jnp.eye(3)[None].repeat(len(covariance), 0)
    return carrying(covariance.reshape(-1, 3, 3) + floor**2 * one, one).reshape(covariance.shape)


def _product(first: Matrix, second: Matrix) -> Matrix:
    return _times(first.reshape(-1, 1, 3, 3), second).reshape(first.shape)


def _times(colors: Images, matrix: Matrix) -> Images:
    # Written out, as a product would be in bfloat16 on a TPU, and slow on a CPU.
    return jnp.asarray(sum(colors[..., i, None] * matrix[..., 3 * i : 3 * i + 3] for i in range(3)))

"""The pixels' path round the features: the painting's own grain, and none but its colours.

Pictures are whitened, painted on in that form, and coloured with the painting's mean and
covariance. Whatever the decoder does, a grey painting then gives a grey picture.
"""

from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import STRIDE, Images, Maps, Planes
from stylemixer_jax.model.margins import Framed, Lengths, from_cells
from stylemixer_jax.model.statistics import channel_mean
from stylemixer_jax.model.transport import carrying

# At each position of relu4_1: its pixels' mean colour, then their detail. All whitened.
Cells: TypeAlias = Float[Array, "batch height width 195"]
# Three rows that colour what is whitened, three that whiten, and the mean colour.
Palette: TypeAlias = Float[Array, "batch #height #width 21"]
Matrix: TypeAlias = Float[Array, "batch #height #width 9"]
Shares: TypeAlias = Float[Array, "batch #height #width 1"]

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
    # As a photo, with all of the detail, and as a painting, with only the grain.
    whole: Cells
    grain: Cells
    palette: Palette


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
        def split(x: Cells) -> tuple[Images, Images]:
            return Framed(x[..., :3], inside).interpolated(STRIDE), from_cells(x[..., 3:], STRIDE)

        return Layers(*split(self.photo), *split(self.carried))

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
    pixels, inside = picture.map(jnp.float32).cells(STRIDE)
    colors = pixels.reshape(*pixels.shape[:2], -1, 3)
    counted = None if valid is None else valid.repeat(STRIDE**2, axis=2)
    mean = channel_mean(colors, counted)
    # Not as a matrix product, whose long sums would round a faint colour's variance below 0.
    products = (colors - mean)[..., None] * (colors - mean)[..., None, :]
    covariance = channel_mean(products.reshape(*colors.shape[:3], 9), counted)
    whitening = _inverse_root(covariance, SUBTLE)
    coloring = _product(covariance, _inverse_root(covariance, FAINTEST_COLOR))

    white = Framed(
        from_cells(_times(colors - mean, whitening).reshape(pixels.shape), STRIDE),
        None if inside is None else STRIDE * inside,
    )

    def cells(size: int) -> Cells:
        detail = white.values - white.averaged(size).interpolated(size)
        parts = white.averaged(STRIDE), Framed(detail).cells(STRIDE)
        return jnp.concatenate([part.values for part in parts], axis=-1)

    return Paint(cells(STRIDE), cells(GRAIN), jnp.concatenate([coloring, whitening, mean], axis=-1))


def _inverse_root(covariance: Matrix, floor: float) -> Matrix:
    one = jnp.eye(3)[None].repeat(len(covariance), 0)
    return carrying(covariance.reshape(-1, 3, 3) + floor**2 * one, one).reshape(covariance.shape)


def _product(first: Matrix, second: Matrix) -> Matrix:
    return _times(first.reshape(-1, 1, 3, 3), second).reshape(first.shape)


def _times(colors: Images, matrix: Matrix) -> Images:
    # Written out, as a product would be in bfloat16 on a TPU, and slow on a CPU.
    return jnp.asarray(sum(colors[..., i, None] * matrix[..., 3 * i : 3 * i + 3] for i in range(3)))

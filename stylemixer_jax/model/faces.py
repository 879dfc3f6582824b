"""Finds faces in the encoder's features, so that the decoder can be gentle with them."""

import jax
from flax import nnx

from stylemixer_jax.model.arrays import Maps
from stylemixer_jax.model.conv import Conv, Projection
from stylemixer_jax.model.margins import Framed

# It looks at cells of this many positions of relu4_1 a side.
CELL = 2
WIDTH, DEPTH = 24, 4
# The logit before fitting: faces are rare.
PRIOR = -4.0


class FaceFinder(nnx.Module):
    """Training leaves it alone. `scripts/spare_faces.py` fits it to a finished model."""

    def __init__(self, inputs: int, rngs: nnx.Rngs) -> None:
        self.input = Projection(inputs, WIDTH, "kaiming", rngs)
        self.layers = nnx.List(Conv(WIDTH, WIDTH, "pytorch", rngs) for _ in range(DEPTH))
        self.output = Projection(WIDTH, 1, "zeros", rngs)

    def __call__(self, relu4_1: Framed) -> Maps:
        """How likely each position is to show a face."""
        _, rows, columns, _ = relu4_1.values.shape
        cells = self.logits(relu4_1.averaged(CELL)).map(jax.nn.sigmoid)
        return cells.interpolated(CELL)[:, :rows, :columns]

    def logits(self, cells: Framed) -> Framed:
        x = cells.map(self.input)
        for layer in self.layers:
            x = x._replace(values=x.values + layer(x.map(jax.nn.relu)).values)
        return x.map(lambda y: self.output(y) + PRIOR)

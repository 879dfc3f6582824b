"""What SAM's encoder and decoder share."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, Float

WIDTH = 256

gelu = functools.partial(jax.nn.gelu, approximate=False)


class Embedding(NamedTuple):
    """A picture at a sixteenth, an eighth and a quarter of its size."""

    coarse: Float[Array, "side side 256"]
    middle: Float[Array, "2*side 2*side 64"]
    fine: Float[Array, "4*side 4*side 32"]


class Perceptron(nnx.Module):
    def __init__(
        self,
        widths: tuple[int, ...],
        rngs: nnx.Rngs,
        activation: Callable[[Array], Array] = jax.nn.relu,
    ) -> None:
        inputs, hidden, *more, outputs = widths
        self.activation = activation
        self.first = nnx.Linear(inputs, hidden, rngs=rngs)
        self.layers = nnx.List([nnx.Linear(hidden, width, rngs=rngs) for width in more])
        self.last = nnx.Linear(hidden, outputs, rngs=rngs)

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        for layer in (self.first, *self.layers):
            x = self.activation(layer(x))
        return self.last(x)


def attend(
    query: Float[Array, "*batch queries width"],
    key: Float[Array, "*batch keys width"],
    value: Float[Array, "*batch keys width"],
    heads: int,
) -> Float[Array, "*batch queries width"]:
    q, k, v = (x.reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3) for x in (query, key, value))
    attention = jax.nn.softmax(q / math.sqrt(q.shape[-1]) @ k.swapaxes(-1, -2))
    return (attention @ v).swapaxes(-2, -3).reshape(query.shape)

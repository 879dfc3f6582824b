"""A patch critic (Isola et al., 2017), trained beside the network to tell results from paintings.

VGG's statistics can be met with grain and ripples that no painter would make. The critic sees them.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
from flax import nnx

from stylemixer_jax.losses import PerPicture
from stylemixer_jax.model.arrays import Images, Maps
from stylemixer_jax.model.conv import Conv, Projection
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.weights.tensors import Tensors, tensors_of

WIDTHS = (3, 32, 64, 128, 192, 192)
# The last layers each give a verdict, on patches of about 20, 45 and 90 pixels.
VERDICTS = 3


class Critic(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.layers = nnx.List(Conv(*x, "kaiming", rngs) for x in itertools.pairwise(WIDTHS))
        self.heads = nnx.List(Projection(width, 1, "zeros", rngs) for width in WIDTHS[-VERDICTS:])

    def __call__(self, images: Images) -> list[Maps]:
        """About 1 for a patch of a painting, and -1 for a patch of a result."""
        x, maps = 4 * (images - 0.5), list[Maps]()
        for conv in self.layers:
            x = _halved(x) if maps else x
            maps.append(x := jax.nn.leaky_relu(conv(Framed(x), "constant").values, 0.2))
        pairs = zip(self.heads, maps[-VERDICTS:], strict=True)
        return [head(x).astype(jnp.float32) for head, x in pairs]


def critic_losses(
    critic: Critic, results: Images, paintings: Images
) -> tuple[PerPicture, PerPicture]:
    """The network's loss and the critic's, by least squares. Each moves only its own weights.

    A result need be no more convincing than its own painting, however unusual that is.
    """
    hold = jax.lax.stop_gradient
    real, fake, verdicts = critic(paintings), critic(hold(results)), hold(critic)(results)
    bars = [hold(x).mean((1, 2), keepdims=True) for x in real]
    shortfalls = [jax.nn.relu(bar - x) for bar, x in zip(bars, verdicts, strict=True)]
    mistakes = [x - 1 for x in real] + [x + 1 for x in fake]
    return _mean_square(shortfalls), _mean_square(mistakes)


@jax.jit
def initial_critic(seed: int) -> Tensors:
    return tensors_of(Critic(nnx.Rngs(jax.random.key(seed, impl="unsafe_rbg"))))


@functools.cache
def abstract_critic() -> Critic:
    return nnx.eval_shape(lambda: Critic(nnx.Rngs(0)))


def _halved(x: Maps) -> Maps:
    grouped = Framed(x).cells(2).values
    return grouped.reshape(*grouped.shape[:3], 4, -1).mean(3)


def _mean_square(maps: list[Maps]) -> PerPicture:
    return jnp.stack([(x**2).mean((1, 2, 3)) for x in maps]).mean(0)

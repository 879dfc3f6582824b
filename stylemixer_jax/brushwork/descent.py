"""Gradient steps on the picture itself, at one scale."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from stylemixer_jax.brushwork.bands import Bands, Picture, collapse
from stylemixer_jax.brushwork.objective import objective
from stylemixer_jax.brushwork.problem import Problem
from stylemixer_jax.brushwork.recipes import Scale, Terms
from stylemixer_jax.model.encoder import Encoder

# The bands, and Adam's two averages of their gradients.
type State = tuple[Bands, Bands, Bands]

# Adam's decays. Matches change with every step, so old gradients are worth little.
FIRST, SECOND = 0.3, 0.99
# The rate falls to 0 over this share of the steps. Any rate left at the end shows as grain.
FALLING = 0.8


@functools.partial(jax.jit, static_argnames="scale", donate_argnames="state")
def descend(
    vgg: Callable[[], Encoder],
    problem: Problem,
    scale: Scale,
    terms: Terms,
    state: State,
    key: Array,
    start: int,
    stop: int,
) -> State:
    """The steps from `start` to `stop`."""

    def loss(bands: Bands, key: Array) -> Array:
        return objective(vgg(), problem, scale, terms, picture_of(problem, terms, bands), key)

    def step(done: Array, state: State) -> State:
        bands, mean, square = state
        slopes = jax.grad(loss)(bands, jax.random.fold_in(key, done))
        mean = jax.tree.map(lambda x, g: FIRST * x + (1 - FIRST) * g, mean, slopes)
        square = jax.tree.map(lambda x, g: SECOND * x + (1 - SECOND) * g * g, square, slopes)
        rate = scale.rate * jnp.minimum((1 - done / scale.steps) / FALLING, 1)
        rate *= jnp.sqrt(1 - SECOND ** (done + 1)) / (1 - FIRST ** (done + 1))
        moves = jax.tree.map(lambda m, s: rate * m / (jnp.sqrt(s) + 1e-12), mean, square)
        return jax.tree.map(jnp.subtract, bands, moves), mean, square

    return jax.lax.fori_loop(start, stop, step, state)


@jax.jit
def picture_of(problem: Problem, terms: Terms, bands: Bands) -> Picture:
    """Each painting has bands of its own, so even the broadest change stops at its border."""
    changes = collapse(bands, problem.stocks.roots)
    picture = problem.start + sum(problem.weights[..., i, None] * x for i, x in enumerate(changes))
    return picture - terms.halos * problem.rings.halo(picture)

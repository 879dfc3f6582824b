"""Lloyd's k-means on weighted points."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

MAX_ITERATIONS = 200

# Centres, labels, whether any label just changed, and the iteration.
State = tuple[Array, Array, Array, Array]


@functools.partial(jax.jit, static_argnames="clusters")
def kmeans(
    points: Float[Array, "points dims"], weights: Float[Array, " points"], clusters: int, key: Array
) -> Float[Array, "clusters dims"]:
    """Centres from k-means++ seeds, iterated until no point changes cluster."""
    return lloyd(points, weights, _seeds(points, weights, clusters, key))


def lloyd(
    points: Float[Array, "points dims"],
    weights: Float[Array, " points"],
    centres: Float[Array, "clusters dims"],
) -> Float[Array, "clusters dims"]:
    """A cluster that loses all its points keeps its centre."""

    def improve(state: State) -> State:
        centres, labels, _, iteration = state
        members = jax.nn.one_hot(labels, len(centres), axis=0) * weights
        mass = members.sum(1, keepdims=True)
        sums = jnp.matmul(members, points, precision="highest")
        centres = jnp.where(mass > 0, sums / jnp.maximum(mass, 1e-12), centres)
        nearest = squared_distances(points, centres).argmin(1)
        return centres, nearest, (nearest != labels).any(), iteration + 1

    start = (centres, squared_distances(points, centres).argmin(1), jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda s: s[2] & (s[3] < MAX_ITERATIONS), improve, start)[0]


def squared_distances(
    points: Float[Array, "points dims"], centres: Float[Array, "clusters dims"]
) -> Float[Array, "points clusters"]:
    products = jnp.matmul(points, centres.T, precision="highest")
    return jnp.maximum((points**2).sum(1)[:, None] - 2 * products + (centres**2).sum(1), 0)


def _seeds(
    points: Float[Array, "points dims"], weights: Float[Array, " points"], clusters: int, key: Array
) -> Float[Array, "clusters dims"]:
    """Each seed is drawn in proportion to its squared distance from the nearest one before."""

    def draw(nearest: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        chance, is_first = step
        odds = jnp.cumsum(weights * (nearest + 1e-30))
        seed = points[(odds <= chance * odds[-1]).sum().clip(max=len(points) - 1)]
        distance = ((points - seed) ** 2).sum(1)
        return jnp.where(is_first, distance, jnp.minimum(nearest, distance)), seed

    steps = (jax.random.uniform(key, (clusters,)), jnp.arange(clusters) == 0)
    return jax.lax.scan(draw, jnp.ones(len(points)), steps)[1]

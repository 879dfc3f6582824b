"""How well a painting suits each part of a photo, by DINOv2's tokens."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

BEST_MATCHES = 3


@jax.jit
def semantic_confidence(
    photo: Float[Array, "height width channels"],
    photo_valid: Float[Array, "height width"],
    painting: Float[Array, "rows columns channels"],
    painting_valid: Float[Array, "rows columns"],
) -> Float[Array, "height width"]:
    """The mean of the best cosines between unit tokens, less its mean over the photo.

    Without the subtraction, a painting that is a little like everything would take everything.
    """
    cosines = photo @ painting.reshape(painting_valid.size, -1).T
    cosines = jnp.where(painting_valid.ravel() >= painting_valid.max() / 2, cosines, -1)
    best = jax.lax.top_k(cosines, min(BEST_MATCHES, painting_valid.size))[0].mean(-1)
    return best - jnp.average(best, weights=photo_valid)

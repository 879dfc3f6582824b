"""DINOv2 as a second judge. It is unlike VGG, so what satisfies both seldom merely fools one."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from stylemixer_jax.model.arrays import Images
from stylemixer_jax.model.dinov2 import PATCH, Dino
from stylemixer_jax.training.losses import PerPicture, style_share

# Each token stands for this many of a crop's pixels a side.
TOKEN_PIXELS = 16
# These early blocks describe strokes, and not yet things.
STYLE_BLOCKS = (0, 2, 4)


def dino_losses(
    dino: Dino, results: Images, photos: Images, paintings: Images
) -> tuple[PerPicture, PerPicture]:
    """How far each part's meaning is from the photo's, and the relative style loss."""
    dino = jax.tree.map(lambda x: x.astype(results.dtype), dino)
    side = PATCH * (results.shape[1] // TOKEN_PIXELS)
    result, photo, painting = (
        dino(jax.image.resize(x, (len(x), side, side, 3), "lanczos3"))
        for x in (results, photos, paintings)
    )
    meaning = 1 - (_unit(result[-1]) * _unit(photo[-1])).sum(-1).mean((1, 2))
    shares = [style_share(result[i], painting[i], photo[i]) for i in STYLE_BLOCKS]
    return meaning, jnp.stack(shares).sum(0)


def _unit(tokens: Float[Array, "... channels"]) -> Float[Array, "... channels"]:
    tokens = tokens.astype(jnp.float32)
    return tokens / jnp.linalg.norm(tokens, axis=-1, keepdims=True)

"""The colour space in which regions and borders are judged."""

import numpy as np
from jaxtyping import Float
from PIL import Image

from stylemixer_jax.planes import Size

# Luma, and chroma at double weight: things differ in hue, while shading changes brightness.
TO_OPPONENT = np.array([[0.3, 0.59, 0.11], [-0.34, -0.66, 1.0], [1.0, -0.84, -0.16]], np.float32)


def opponent(
    picture: Image.Image, size: Size, method: Image.Resampling = Image.Resampling.BICUBIC
) -> Float[np.ndarray, "height width 3"]:
    return np.asarray(picture.resize(size, method)) @ (TO_OPPONENT.T / 255)

"""Where refinement and enlargement have to spare a face."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from stylemixer_jax.fusion.faces import face_logits

# The logits between which a token goes from no face to all face. They are low, because a small
# face or an animal's is seldom certain, and sparing what is no face costs little.
DOUBTFUL = (-4.0, -1.5)
# A face of about this radius, in tokens, counts as large, and needs least.
ROOMY, LEAST_NEED = 3, 0.06


def find_faces(
    tokens: Float[np.ndarray, "rows columns channels"],
) -> Float[np.ndarray, "rows columns"]:
    return np.interp(face_logits(tokens), DOUBTFUL, (0, 1))


def in_need(faces: Float[np.ndarray, "rows columns 1"]) -> Float[np.ndarray, "rows columns 1"]:
    """A large face has room for brushwork, whereas one stroke can take a small one's eye."""
    smallness = (1 - 1.5 * ndimage.gaussian_filter(faces, ROOMY)).clip(0)
    return faces * np.maximum(smallness**2, LEAST_NEED)

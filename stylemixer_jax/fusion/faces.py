"""Tells human faces by DINOv2's tokens."""

import numpy as np
from jaxtyping import Float

from stylemixer_jax.storage import ASSETS

# A logistic regression's weights, then its bias. `scripts/fit_faces.py` makes it.
WEIGHTS = ASSETS / "faces.npy"


def face_logits(
    tokens: Float[np.ndarray, "rows columns channels"],
) -> Float[np.ndarray, "rows columns"]:
    fitted = np.load(WEIGHTS)
    return tokens @ fitted[:-1] + fitted[-1]

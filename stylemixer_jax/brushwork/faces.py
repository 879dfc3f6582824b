"""Finds faces by DINOv2's tokens, so that refinement can spare them."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from stylemixer_jax.storage import ASSETS

# Weights, then a bias. `scripts/fit_face_probe.py` makes it.
PROBE = ASSETS / "face_probe.npy"
# The probe's readings between which a token goes from no face to all face.
DOUBTFUL = (0.3, 0.7)
# A face of about this radius, in tokens, counts as large, and needs least.
ROOMY, LEAST_NEED = 3, 0.3


def find_faces(
    tokens: Float[np.ndarray, "rows columns channels"],
) -> Float[np.ndarray, "rows columns"]:
    probe = np.load(PROBE).astype(np.float32)
    return np.interp(tokens @ probe[:-1] + probe[-1], DOUBTFUL, (0, 1))


def in_need(faces: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """A large face has room for brushwork, whereas one stroke can take a small one's eye."""
    return faces * np.maximum(1 - ndimage.gaussian_filter(faces, ROOMY) * 1.5, LEAST_NEED) ** 2

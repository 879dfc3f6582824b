"""Fits the logistic regression that tells human faces in DINOv2's tokens, and packages it.

    python -m scripts.fit_faces PHOTOS scripts/faces.json

The labels give each photo's one face as an ellipse (centre and radii, as shares of its sides), or
null if it has none. Those in faces.json are model-labelled, the ellipses by OpenCV's face detector.
Its photos are from the GitHub repositories cjdowner/interfaces (faces), google/dreambooth,
BuddiesOfBudgie/budgie-backgrounds, WordPress/twentytwentyfour (wp24) and distant-viewing/dvscripts
(documerica), whose stated terms are CC0, the Unsplash License, or none for US government works.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import optimize, special

from stylemixer_jax import StyleMixer
from stylemixer_jax.fusion.faces import WEIGHTS
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.model.dinov2 import PATCH
from stylemixer_jax.pipeline.pictures import Photo

SIDE = PATCH * Photo.token_side
# Photos are tiled in so many rows and columns, to show faces of many sizes and stretches.
SHEETS = 3 * [*3 * [(1, 1)], (1, 2), (2, 1), *3 * [(2, 2)], (2, 4), (4, 2), (4, 4)]
# Cells between the ellipse and one this much larger count neither way.
UNSURE = 1.3
DECAY = 1e-5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    flags = parser.parse_args()
    labels = list(json.loads(flags.labels.read_text()).items())
    photos = itertools.cycle(labels[i] for i in np.random.default_rng(0).permutation(len(labels)))
    engine = StyleMixer.from_pretrained("tiny").engine

    cells, distances = [], []
    for rows, columns in SHEETS:
        tiles = [
            [tile(flags.photos, *next(photos), rows, columns) for _ in range(columns)]
            for _ in range(rows)
        ]
        pixels = np.vstack([np.hstack([pixels for pixels, _ in row]) for row in tiles])
        cells.append(engine.tokens(pixels)[-1])
        distances.append(np.block([[distance for _, distance in row] for row in tiles]))
    distance = np.array(distances)
    is_sure = (distance < 1) | (distance > UNSURE)
    np.save(WEIGHTS, np.float32(fit(np.array(cells)[is_sure], distance[is_sure] < 1)))


def tile(
    folder: Path, name: str, face: list[float] | None, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, and each cell's distance from the face's centre in its radii."""
    width, height = SIDE // columns, SIDE // rows
    picture = read_picture(folder / name).resize((width, height), Image.Resampling.LANCZOS)
    shape = np.array([width, height]) // PATCH
    places = (np.indices(tuple(shape)).T + 0.5) / shape
    offsets = (places - face[:2]) / face[2:] if face else places + np.inf
    return np.asarray(picture), np.linalg.norm(offsets, axis=-1)


def fit(cells: np.ndarray, is_face: np.ndarray) -> np.ndarray:
    inputs = np.column_stack([cells, np.ones(len(cells))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ weights
        value = np.mean(np.logaddexp(0, logits) - is_face * logits) + DECAY / 2 * weights @ weights
        return value, (special.expit(logits) - is_face) @ inputs / len(inputs) + DECAY * weights

    return optimize.minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x


if __name__ == "__main__":
    main()

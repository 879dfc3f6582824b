"""Fits the linear map from DINOv2's tokens to how much of a face each one is.

    python -m scripts.fit_face_probe --portraits avatars/*.jpg --scenes landscapes/*.jpg

Portraits are square, with the face about in the middle, and scenes have few people. That is all the
labelling needed: portraits are pasted into scenes at all sizes, and only faces are always in place.
"""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from stylemixer_jax import StyleMixer
from stylemixer_jax.brushwork.faces import PROBE
from stylemixer_jax.pipeline.pictures import Photo
from stylemixer_jax.pipeline.stages.encode import tokenize
from stylemixer_jax.planes import resized

SIDE, COLLAGES, PASTED = 512, 60, 6
# Left, top, right and bottom, as shares of a portrait.
FACE = np.array([0.38, 0.27, 0.62, 0.57])
RIDGE = 3.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("portraits", "scenes"):
        parser.add_argument(f"--{name}", nargs="+", required=True)
    flags, rng = parser.parse_args(), np.random.default_rng(0)
    engine = StyleMixer.from_pretrained("tiny").engine

    def drawn(paths: list[str], side: int) -> Image.Image:
        return ImageOps.fit(Image.open(rng.choice(paths)).convert("RGB"), (side, side))

    tokens, labels = [], []
    for _ in range(COLLAGES):
        collage, faces = drawn(flags.scenes, SIDE), Image.new("F", (SIDE, SIDE))
        for side in np.sort(np.geomspace(50, 400, 99).astype(int)[rng.choice(99, PASTED)])[::-1]:
            left, top = rng.integers(0, SIDE - side, 2).tolist()
            collage.paste(drawn(flags.portraits, side), (left, top))
            faces.paste(0, (left, top, left + side, top + side))
            ImageDraw.Draw(faces).ellipse((side * FACE + (left, top) * 2).tolist(), 1)
        meaning = tokenize(engine, collage, np.ones((SIDE, SIDE)), Photo.token_side).meaning
        tokens.append(meaning.reshape(-1, meaning.shape[-1]))
        labels.append(
            resized(np.asarray(faces), meaning.shape[1::-1], Image.Resampling.BOX).ravel()
        )

    x, y = (
        np.pad(np.concatenate(tokens), ((0, 0), (0, 1)), constant_values=1),
        np.concatenate(labels),
    )
    probe = np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T @ y)
    # The labels are rough, so the fit is timid. This brings its typical face back to 1.
    np.save(PROBE, np.float16(probe / np.median((x @ probe)[y > 0.5])))


if __name__ == "__main__":
    main()

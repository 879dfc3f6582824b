"""Gives a model that carries paint a face finder, and saves it in float16, ready to package.

    python -m scripts.spare_faces runs/lean/model PHOTOS stylemixer_jax/assets/lean

The finder learns from collages of the photos, which the packaged probe on DINOv2's tokens labels.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float
from PIL import Image, ImageEnhance, ImageOps

from stylemixer_jax import StyleMixer
from stylemixer_jax.cli.process import keep_freed_memory
from stylemixer_jax.fusion.faces import face_logits
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.model.arrays import STRIDE, Maps, Planes
from stylemixer_jax.model.faces import CELL, FaceFinder
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.stages.encode import encode, tokenize
from stylemixer_jax.weights.folder import save_model
from stylemixer_jax.weights.tensors import tensors_of

# A collage has this many of the finder's cells a side, and as many of DINOv2's tokens.
CELLS = 24
SIDE = CELLS * CELL * STRIDE
COLLAGES, HELD_OUT = 600, 60
STEPS, BATCH = 2000, 8
# A missed face is blotched, whereas a false one is only painted more gently.
MISS = 3.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photos")
    parser.add_argument("output", type=Path)
    flags = parser.parse_args()
    keep_freed_memory()
    engine, rng = StyleMixer.from_pretrained(flags.model).engine, np.random.default_rng(0)
    photos = [read_picture(path).convert("RGB") for path in find_pictures(flags.photos)]
    examples = (labelled(engine, collage(photos, rng)) for _ in range(COLLAGES))
    cells, labels = map(np.stack, zip(*examples, strict=True))

    finder = fit(cells[HELD_OUT:], labels[HELD_OUT:], rng)
    found = np.asarray(finder.logits(Framed(cells[:HELD_OUT])).values[..., 0]) > 0
    is_face = labels[:HELD_OUT] > 0.5
    print(
        f"Found {found[is_face].mean():.1%} of faces' cells, {found[~is_face].mean():.1%} of others"
    )

    config, tensors, _ = engine.model
    tensors = tensors | {f"face_finder.{name}": x for name, x in tensors_of(finder).items()}
    spared = engine.model._replace(config=config.replace(spare_faces=True), tensors=tensors)
    save_model(spared, flags.output, "float16")


def collage(photos: list[Image.Image], rng: np.random.Generator) -> Image.Image:
    """Ever smaller photos on top of each other, in varied light."""
    sheet = Image.new("RGB", (SIDE, SIDE))
    for share in (1.3, 0.7, 0.45, 0.3, 0.2)[: rng.integers(1, 6)]:
        side = round(SIDE * share * rng.uniform(0.8, 1.25))
        photo = ImageOps.fit(photos[rng.integers(len(photos))], (side, side))
        for change in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
            photo = change(photo).enhance(np.exp(rng.normal(-0.05, 0.25)))
        if rng.random() < 0.5:
            photo = ImageOps.mirror(photo)
        left, top = ((SIDE - side) * rng.random(2)).astype(int).tolist()
        sheet.paste(photo, (left, top))
    return sheet


def labelled(
    engine: Engine, sheet: Image.Image
) -> tuple[Float[np.ndarray, "rows columns channels"], Float[np.ndarray, "rows columns"]]:
    opaque = np.ones((SIDE, SIDE), np.float32)
    cells = Framed(encode(engine, sheet, opaque).relu4_1).averaged(CELL).values[0]
    logits = face_logits(tokenize(engine, sheet, opaque, CELLS).meaning)
    return np.asarray(cells), np.asarray(jax.nn.sigmoid(logits))


def fit(
    cells: Float[np.ndarray, "collages rows columns channels"],
    labels: Float[np.ndarray, "collages rows columns"],
    rng: np.random.Generator,
) -> FaceFinder:
    finder = FaceFinder(cells.shape[-1], nnx.Rngs(0))
    optimizer = optax.adamw(optax.cosine_decay_schedule(0.003, STEPS), weight_decay=0.3)

    def loss(finder: FaceFinder, cells: Maps, labels: Planes, key: Array) -> Float[Array, ""]:
        # Dropping channels keeps it from learning a hundred faces by heart.
        kept = jax.random.bernoulli(key, 0.8, (BATCH, 1, 1, cells.shape[-1])) / 0.8
        logits = finder.logits(Framed(cells * kept)).values[..., 0]
        misses, alarms = jax.nn.softplus(-logits), jax.nn.softplus(logits)
        return (MISS * labels * misses + (1 - labels) * alarms).mean()

    @jax.jit
    def step(
        finder: FaceFinder, state: optax.OptState, *batch: Array
    ) -> tuple[FaceFinder, optax.OptState]:
        updates, state = optimizer.update(jax.grad(loss)(finder, *batch), state, finder)
        return optax.apply_updates(finder, updates), state

    state = optimizer.init(finder)
    for key in jax.random.split(jax.random.key(0), STEPS):
        chosen = rng.integers(len(cells), size=BATCH)
        finder, state = step(finder, state, cells[chosen], labels[chosen], key)
    return finder


if __name__ == "__main__":
    main()

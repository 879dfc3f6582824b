"""Whether a result looks painted: how near its patches are to the painting's, and its halos."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image
from scipy import ndimage

from stylemixer_jax.evaluation.resnet import load_resnet, resnet_layers
from stylemixer_jax.pipeline.sizes import framed

type Layer = Float[np.ndarray, "positions channels"]
# From a picture in [0, 1] to a network's layers, from fine to coarse.
type Eye = Callable[[Float[np.ndarray, "height width 3"]], list[Layer]]

# Patches of each layer that are compared. With more, the nearest would be nearer.
PATCHES = 6000


class PatchScores(NamedTuple):
    # The cosine distance from each patch of the result to its nearest in the painting.
    foreign: float
    # The reverse.
    missing: float
    # Distance from the photo in normalised features: 0 is the photo, 1 an unrelated picture.
    layout: float


def resnet_eye(side: int) -> Eye:
    """Above 512 px only the two finest layers count, as from close by."""
    return functools.partial(resnet_layers, load_resnet(), stages=3 if side <= 512 else 1)


def patch_scores(
    eye: Eye, photo: Image.Image, painting: Image.Image, result: Image.Image, side: int
) -> PatchScores:
    """With a shorter side of `side`, and the painting at 7/8 of that, as it is painted with."""
    photo, painting = framed(photo, side, crop=False), framed(painting, side * 7 // 8, crop=False)
    pictures = photo, painting, result.resize(photo.size, Image.Resampling.LANCZOS)
    photos, paintings, results = (
        eye(np.asarray(x.convert("RGB"), np.float32) / 255) for x in pictures
    )
    foreign, missing = np.mean(list(map(_nearest, results, paintings)), 0).tolist()
    errors = [(_standard(a) - _standard(b)) ** 2 / 2 for a, b in zip(results, photos, strict=True)]
    return PatchScores(foreign, missing, float(np.mean([x.mean() for x in errors[1:]])))


def halo(
    paint: Callable[[Image.Image], Image.Image], subject: Image.Image, ground: tuple[int, int, int]
) -> float:
    """For an oval of `subject` on a plain `ground`: how far, in levels of 255, the result's mean
    colour 6 to 24 px from the oval is from its mean colour beyond 72 px."""
    down, across = np.ogrid[-256:256, -320:320]
    outside = np.hypot(down / 150, across / 130) >= 1
    photo = subject.convert("RGB").resize((640, 512))
    photo.paste(ground, mask=Image.fromarray(outside))
    result, away = np.asarray(paint(photo), float), ndimage.distance_transform_edt(outside)
    glow = result[(away >= 6) & (away <= 24)].mean(0) - result[away >= 72].mean(0)
    return float(np.sqrt(np.mean(glow**2)))


def _nearest(result: Layer, painting: Layer) -> tuple[float, float]:
    rng, centre = np.random.default_rng(0), painting.mean(0)
    ours, theirs = (rng.permutation(np.asarray(x))[:PATCHES] - centre for x in (result, painting))
    cosines = _unit(ours) @ _unit(theirs).T
    return 1 - cosines.max(1).mean(), 1 - cosines.max(0).mean()


def _unit(x: Layer) -> Layer:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def _standard(x: Layer) -> Layer:
    """The floor keeps channels that hardly fire from counting as much as the rest."""
    return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-3 * x.var(0).mean())

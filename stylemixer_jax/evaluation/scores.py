"""Four figures for a result against its photo and its painting, by a pretrained network."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float
from PIL import Image
from scipy import ndimage

from stylemixer_jax.evaluation.resnet import load_resnet, resnet_layers
from stylemixer_jax.model.arrays import LEVELS
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.pipeline.sizes import framed
from stylemixer_jax.planes import Size
from stylemixer_jax.weights.vgg import published_vgg16

JudgeName = Literal["vgg16", "resnet50"]
type Picture = Float[Array, "height width 3"]

SHORT_SIDE = 384


class Scores(NamedTuple):
    # Distance from the painting in channel means and deviations: 0 is the painting, 1 the photo.
    style: float
    # The same for Gram matrices, which no loss of this project aims at.
    gram: float
    # Distance from the photo in normalised deep features: 0 is the photo, 1 an unrelated picture.
    content: float
    # Structural similarity to the photo's luminance. Only here is higher closer.
    ssim: float


class Profile(NamedTuple):
    """What the judge notes of a picture, level by level."""

    moments: list[np.ndarray]
    grams: list[np.ndarray]
    layout: list[np.ndarray]
    luminance: Float[np.ndarray, "height width"]


class Judge:
    """VGG-16 is the usual one, and flatters what was trained against it. ResNet-50 is impartial."""

    def __init__(self, name: JudgeName = "vgg16") -> None:
        self._layers = (
            Partial(_vgg_layers, jax.device_put(published_vgg16()))
            if name == "vgg16"
            else Partial(resnet_layers, load_resnet())
        )

    def profile(self, picture: Image.Image, size: Size | None = None) -> Profile:
        picture = picture.convert("RGB")
        if size is None:
            picture = framed(picture, SHORT_SIDE, crop=False)
        pixels = np.asarray(picture.resize(size or picture.size, Image.Resampling.LANCZOS)) / 255
        moments, grams, layout = jax.device_get(_notes(self._layers, pixels))
        return Profile(moments, grams, layout, pixels @ [0.299, 0.587, 0.114])

    def score(self, picture: Image.Image, photo: Profile, painting: Profile) -> Scores:
        height, width = photo.luminance.shape
        result = self.profile(picture, (width, height))
        errors = [np.mean((a - b) ** 2) for a, b in zip(result.layout, photo.layout, strict=True)]
        return Scores(
            style=_way_left(photo.moments, result.moments, painting.moments),
            gram=_way_left(photo.grams, result.grams, painting.grams),
            content=float(np.mean(errors)) / 2,
            ssim=ssim(result.luminance, photo.luminance),
        )


def ssim(a: Float[np.ndarray, "height width"], b: Float[np.ndarray, "height width"]) -> float:
    """Wang et al. (2004), with their window and constants, for values in [0, 1]."""

    def local(x: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(x, sigma=1.5)

    mean_a, mean_b = local(a), local(b)
    variances = local(a * a) - mean_a**2 + local(b * b) - mean_b**2
    covariance = local(a * b) - mean_a * mean_b
    brightness = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    return float((brightness * (2 * covariance + 0.03**2) / (variances + 0.03**2)).mean())


def _way_left(start: list[np.ndarray], now: list[np.ndarray], goal: list[np.ndarray]) -> float:
    levels = zip(start, now, goal, strict=True)
    shares = [np.linalg.norm(g - n) / max(np.linalg.norm(g - s), 1e-9) for s, n, g in levels]
    return float(np.mean(shares))


def _vgg_layers(encoder: Encoder, picture: Picture) -> list[Array]:
    # Zeros, as the network was trained with, keep the figures comparable with other tools'.
    features = encoder(picture[None], padding="constant")
    return [jax.lax.collapse(features[level], 0, 3) for level in LEVELS]


@jax.jit
def _notes(
    layers: Callable[[Picture], list[Array]], picture: Picture
) -> tuple[list[Array], list[Array], list[Array]]:
    maps = layers(picture)
    moments = [jax.numpy.stack([x.mean(0), x.std(0)]) for x in maps]
    grams = [x.T @ x / len(x) for x in maps]
    # The floor keeps channels that hardly fire from counting as much as the rest.
    layout = [
        (x - mean) * jax.lax.rsqrt(deviation**2 + 1e-3 * (deviation**2).mean())
        for x, (mean, deviation) in zip(maps[-3:], moments[-3:], strict=True)
    ]
    return moments, grams, layout

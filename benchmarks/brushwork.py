"""Checks of halos, of the network's colours and constants, and of the terms of `fine`.

python -m benchmarks.brushwork halo [--model tiny] [--quality fine]
python -m benchmarks.brushwork colors [--model tiny]
python -m benchmarks.brushwork constants [--model tiny]
python -m benchmarks.brushwork ablation
"""

import argparse
import contextlib
import itertools
from collections.abc import Iterable
from unittest import mock

import jax
import numpy as np
from PIL import Image
from scipy import ndimage

from stylemixer_jax import StyleMixer
from stylemixer_jax.brushwork.faces import find_faces
from stylemixer_jax.brushwork.recipes import RECIPES, Terms
from stylemixer_jax.cli.process import keep_freed_memory
from stylemixer_jax.evaluation.brushwork import PatchScores, halo, patch_scores
from stylemixer_jax.pipeline.stages.encode import tokenize
from stylemixer_jax.planes import resized, resized_layers
from stylemixer_jax.storage import EXAMPLES

GROUNDS = ((225, 225, 220), (70, 110, 170))
HALO_PAINTINGS = ("pere_tanguy", "the_harvest", "cafe_terrace_at_night", "langlois_bridge")
# What switches each of the network's tuned parts off.
OFF = {
    "network.unlikeness": lambda *_: np.ones((1, 1, 1, 1), np.float32),
    "attention.PASSAGE_BONUS": 0,
    "paint.SUBTLE": 0.01,
    "paint.ON_FACES": (1, 1),
}


def halos(mixer: StyleMixer, flags: argparse.Namespace) -> None:
    cases = itertools.product(HALO_PAINTINGS, GROUNDS)
    found = [one_halo(mixer, *case, flags.quality) for case in cases]
    show("Halos", found)
    show("Mean", [np.mean(found)])


def one_halo(mixer: StyleMixer, painting: str, ground: tuple[int, int, int], quality: str) -> float:
    style, macaw = EXAMPLES / f"paintings/{painting}.jpg", EXAMPLES / "photos/macaw.webp"
    return halo(lambda x: mixer.stylize(x, style, quality=quality).image, Image.open(macaw), ground)


def colors(mixer: StyleMixer, flags: argparse.Namespace) -> None:
    """The worst of the bundled photos, with a painting turned grey and with itself."""
    grey = Image.open(EXAMPLES / "paintings/pere_tanguy.jpg").convert("L")
    tints, errors = [], []
    for path in sorted(EXAMPLES.glob("p*/*.webp")):
        photo = mixer.encode_photo(path, content_size=512)
        drawn, copy = (mixer.stylize(photo, x, quality=flags.quality).image for x in (grey, path))
        tints.append(np.ptp(np.asarray(drawn), axis=-1).max())
        errors.append(np.mean((np.asarray(copy, float) - np.asarray(photo.picture)) ** 2))
    show("Levels between a pixel's channels, with a grey painting", [max(tints)])
    show("A photo with itself, dB", [decibels(max(errors))])


def constants(mixer: StyleMixer, _: argparse.Namespace) -> None:
    """Each of `OFF` in turn, on a portrait, a flat grey, and the portrait with itself."""
    portrait = Image.open(EXAMPLES / "portraits/astronaut.webp").resize((384, 384))
    painting = Image.open(EXAMPLES / "paintings/the_harvest.jpg").resize(portrait.size)
    photo = mixer.encode_photo(portrait)
    tokens = tokenize(mixer.engine, photo.canvas, photo.opacity, photo.token_side).meaning
    face = resized(find_faces(tokens), portrait.size) > 0.9
    pale = Image.blend(portrait, Image.new("RGB", portrait.size, "grey"), 0.7)

    def painted(photo: Image.Image, style: Image.Image) -> np.ndarray:
        return np.float32(mixer.stylize(photo, style, style_size=0).image)

    def blotches(photo: Image.Image) -> float:
        """The spread of a face's broad hues."""
        hues = np.diff(ndimage.gaussian_filter(painted(photo, painting), (2, 2, 0))[face])
        return hues.std(0).mean()

    show("Without", ("blotches", "in a pale photo", "strokes on grey", "with itself, dB"))
    for name, value in {"nothing": None, **OFF}.items():
        jax.clear_caches()
        off = mock.patch(f"stylemixer_jax.model.{name}", value)
        with off if name in OFF else contextlib.nullcontext():
            grey = painted(Image.new("RGB", portrait.size, "grey"), painting).mean(-1)
            strokes = (grey - ndimage.gaussian_filter(grey, 3)).std()
            error = np.mean((painted(portrait, portrait) - portrait) ** 2)
            show(name, (blotches(portrait), blotches(pale), strokes, decibels(error)))


def ablation(mixer: StyleMixer, _: argparse.Namespace) -> None:
    """Each term of `fine` off in turn, on a portrait. ResNet-50 has no say in the terms."""
    photo = mixer.encode_photo(EXAMPLES / "portraits/astronaut.webp", content_size=256)
    style = mixer.encode_style(EXAMPLES / "paintings/pere_tanguy.jpg", style_size=224)
    ours, theirs = (
        tokenize(mixer.engine, x.canvas, x.opacity, x.token_side).meaning for x in (photo, style)
    )
    like = (ours - ours.mean((0, 1))) @ theirs.reshape(-1, theirs.shape[-1]).T
    wanted = resized_layers(style.pixels, theirs.shape[1::-1]).reshape(-1, 3)[like.argmax(-1)]
    face = resized(find_faces(ours), photo.canvas.size) > 0.9

    @jax.jit
    def eye(picture: jax.Array) -> list[jax.Array]:
        return [x.reshape(-1, x.shape[-1]) for x in mixer.network.encoder(picture[None]).values()][
            :4
        ]

    def lines(picture: Image.Image) -> np.ndarray:
        return ndimage.gaussian_laplace(np.float32(picture.convert("L")), 1.5)[face]

    show("Without", (*PatchScores._fields, "misplaced colour", "face likeness"))
    for name in ("nothing", *Terms._fields):
        terms = Terms(**{x: 0.0 for x in Terms._fields if x == name})
        with mock.patch.dict(RECIPES, fine=RECIPES["fine"]._replace(terms=terms)):
            result = mixer.stylize(photo, style, quality="fine").image
            if name == "halos":
                glow = one_halo(mixer, HALO_PAINTINGS[0], GROUNDS[0], "fine")
                name = f"{name} (a halo of {glow:.1f})"
        misplaced = np.abs(resized_layers(np.asarray(result), ours.shape[1::-1]) - wanted).mean()
        likeness = np.corrcoef(lines(result), lines(photo.canvas))[0, 1]
        # At another size than it was refined at, where patterns that only fool VGG do not.
        show(
            name, (*patch_scores(eye, photo.canvas, style.canvas, result, 192), misplaced, likeness)
        )


def decibels(squared_error: float) -> float:
    return 10 * np.log10(255**2 / squared_error)


def show(name: str, values: Iterable[object]) -> None:
    cells = (x if isinstance(x, str) else f"{x:.3f}" for x in values)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    checks = {"halo": halos, "colors": colors, "constants": constants, "ablation": ablation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--model", default="lean")
    parser.add_argument("--quality", default="fast")
    flags = parser.parse_args()
    keep_freed_memory()
    checks[flags.check](StyleMixer.from_pretrained(flags.model), flags)

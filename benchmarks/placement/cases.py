"""Photos and paintings whose right placement is known, and how a placement is scored."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from PIL import Image, ImageOps
from scipy import ndimage

from stylemixer_jax.media.reading import PictureLike, read_picture

COLLAGE_SIDE = 512
# Each pixel's painting.
type Placement = Int[np.ndarray, "height width"]
# Left, top, right and bottom, in percent of the photo.
type Box = Sequence[int]
# A column of the table, and a value for it: passed or failed, or a share.
type Scores = Iterator[tuple[str, bool | float]]


class Case(NamedTuple):
    photo: PictureLike
    paintings: Sequence[PictureLike]
    score: Callable[[Placement], Scores]


def labelled(labels: Path, pictures: Sequence[Path], folder: Sequence[str]) -> Iterator[Case]:
    """Each mix in `labels`, and its photo again with a whole `folder` of paintings."""

    def find(name: str) -> Path:
        for found in (x for root in pictures for x in root.rglob(name)):
            return found
        raise SystemExit(f"{name} is in none of the folders given as --pictures")

    for mix in json.loads((labels / "mixes.json").read_text()):
        photo, paintings = find(mix["photo"]), list(map(find, mix["paintings"]))
        outline = Image.open(labels / mix["outline"]) if "outline" in mix else None
        yield Case(photo, paintings, functools.partial(_score_mix, mix["boxes"], outline))
        if mix["surfaces"]:
            yield Case(photo, folder, functools.partial(_score_surfaces, mix["surfaces"]))


def collages(photos: Sequence[str], count: int) -> Iterator[Case]:
    """Two photos joined along a wave. Their mirror images are the paintings."""
    y, x = np.indices((COLLAGE_SIDE, COLLAGE_SIDE)) / COLLAGE_SIDE - 0.5
    for rng in (np.random.default_rng([0, index]) for index in range(count)):
        pair = rng.choice(photos, 2, replace=False)
        first, second = (ImageOps.fit(read_picture(str(p)).convert("RGB"), x.shape) for p in pair)
        turned = (x + 1j * y) * np.exp(-1j * rng.uniform(0, 2 * np.pi))
        wave = 0.08 * np.sin(rng.uniform(6, 14) * turned.imag + rng.uniform(0, 2 * np.pi))
        beyond = turned.real > wave
        yield Case(
            np.where(beyond[..., None], second, first),
            [ImageOps.mirror(first), ImageOps.mirror(second)],
            functools.partial(_score_collage, _depth(beyond) <= 3),
        )


def _score_mix(boxes: Sequence[Sequence[Box]], outline: Image.Image | None, x: Placement) -> Scores:
    """There are `boxes` for each painting. The first should take what is white in `outline`."""
    for painting, own in enumerate(boxes):
        yield from (("Boxes", bool((_inside(x, box) == painting).mean() >= 0.8)) for box in own)
    if outline:
        thing = np.asarray(outline.resize(x.shape[::-1]))
        depth = _depth(thing)
        yield "Outlines", ((x == 0) == thing)[(depth > 2) & (depth <= 24)].mean()


def _score_surfaces(surfaces: Sequence[Sequence[Box]], x: Placement) -> Scores:
    for boxes in surfaces:
        paintings = np.concatenate([_inside(x, box) for box in boxes])
        yield "Surfaces", bool(np.bincount(paintings).max() >= 0.97 * len(paintings))


def _score_collage(near_wave: Bool[np.ndarray, "height width"], x: Placement) -> Scores:
    border = (x[1:, 1:] != x[:-1, 1:]) | (x[1:, 1:] != x[1:, :-1])
    yield "Collages", near_wave[1:, 1:][border].sum() / max(border.sum(), 1)


def _inside(x: Placement, box: Box) -> Int[np.ndarray, " pixels"]:
    left, top, right, bottom = np.rint(np.multiply(box, x.shape[::-1] * 2) / 100).astype(int)
    return x[top:bottom, left:right].ravel()


def _depth(area: Bool[np.ndarray, "height width"]) -> np.ndarray:
    """Each pixel's distance from the other side of the area's edge."""
    return ndimage.distance_transform_edt(area) + ndimage.distance_transform_edt(~area)

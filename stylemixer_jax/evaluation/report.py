"""Scores pairs of a photo and a painting, saves the results and lays them out."""

import functools
import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from stylemixer_jax.batch.outputs import default_stem
from stylemixer_jax.evaluation.brushwork import patch_scores, resnet_eye
from stylemixer_jax.evaluation.scores import Judge, JudgeName, Profile
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.sheets import contact_sheet, fit
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.pipeline.sizes import framed, reduced
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import replacing

CELL = 320
# The sheet shows this many photos at most.
SHEET_PHOTOS = 8
# This many paintings are in memory at a time, and on the sheet.
PAINTINGS_AT_ONCE = 24
# As StyleID names them. art-fid's and its scripts pair the files in them by their order.
FOLDERS = ("cnt_eval", "sty_eval", "stylized")
# Those scripts read pictures at this size.
SAVED_SIDE = 512

Pair = tuple[Path, Path]
# From a photo and a painting to the result.
Painter = Callable[[Path, Path], Image.Image]


class Measures(NamedTuple):
    judge: JudgeName = "vgg16"
    # The size at which patches are compared too, if they are.
    patches: int | None = None
    crop: bool = False


def every_pair(photos: Sequence[Path], paintings: Sequence[Path]) -> list[Pair]:
    starts = range(0, len(paintings), PAINTINGS_AT_ONCE)
    groups = (paintings[start : start + PAINTINGS_AT_ONCE] for start in starts)
    return [pair for group in groups for pair in itertools.product(photos, group)]


def evaluate(
    paint: Painter, pairs: Sequence[Pair], output: Path, measures: Measures, save: bool
) -> dict[str, float]:
    """Writes `scores.json`, `sheet.jpg` and perhaps the pictures, and returns the means."""
    output.mkdir(parents=True, exist_ok=True)
    judge, side = Judge(measures.judge), measures.patches
    eye = resnet_eye(side) if side else None

    def read(path: Path, keep_layout: bool) -> tuple[Image.Image, Profile]:
        picture = framed(read_picture(path), 0, measures.crop)
        profile = judge.profile(picture)
        small = reduced(picture, max(SAVED_SIDE, side or 0))
        return small, profile if keep_layout else profile._replace(layout=[])

    photos = functools.lru_cache(1)(functools.partial(read, keep_layout=True))
    paintings = functools.lru_cache(PAINTINGS_AT_ONCE)(functools.partial(read, keep_layout=False))
    sheet, rows = _Sheet(), []
    for pair, name in zip(progress(pairs, unit="pair"), _names(pairs), strict=True):
        (photo, content), (painting, style) = photos(pair[0]), paintings(pair[1])
        result = paint(*pair)
        rows.append(scores := judge.score(result, content, style)._asdict())
        if eye and side:
            scores |= patch_scores(eye, photo, painting, result, side)._asdict()
        label = f"style {scores['style']:.2f}, content {scores['content']:.2f}"
        sheet.add(pair, photo, painting, (label, result))
        for folder, picture in zip(
            FOLDERS if save else (), (photo, painting, result), strict=False
        ):
            write_picture(reduced(picture, SAVED_SIDE), output / folder / name)

    means = {key: round(float(np.mean([row[key] for row in rows])), 3) for key in rows[0]}
    summary = means | {"pairs": len(pairs)}
    named = [
        {"photo": str(a), "painting": str(b)} | x for (a, b), x in zip(pairs, rows, strict=True)
    ]
    with replacing(output / "scores.json") as draft:
        draft.write_text(json.dumps({"mean": summary, "pairs": named}, indent=2) + "\n")
    write_picture(sheet.draw(), output / "sheet.jpg")
    return summary


def _names(pairs: Sequence[Pair]) -> list[str]:
    """As `infer` names results. If two would be alike, all are numbered."""
    stems = [default_stem(photo, [painting]) for photo, painting in pairs]
    is_clear = len({stem.casefold() for stem in stems}) == len(stems)
    return [f"{stem}.png" if is_clear else f"{i}_{stem}.png" for i, stem in enumerate(stems)]


class _Sheet:
    """A column for each of the first photos, and a row for each of their first paintings."""

    def __init__(self) -> None:
        self._photos: dict[Path, tuple[str, Image.Image]] = {}
        self._paintings: dict[Path, tuple[str, Image.Image]] = {}
        self._results: dict[Pair, tuple[str, Image.Image]] = {}

    def add(
        self, pair: Pair, photo: Image.Image, painting: Image.Image, result: tuple[str, Image.Image]
    ) -> None:
        columns, rows = len({*self._photos, pair[0]}), len({*self._paintings, pair[1]})
        if columns <= SHEET_PHOTOS and rows <= PAINTINGS_AT_ONCE:
            self._photos[pair[0]] = pair[0].stem, fit(photo, CELL)
            self._paintings[pair[1]] = pair[1].stem, fit(painting, CELL)
            self._results[pair] = result[0], fit(result[1], CELL)

    def draw(self) -> Image.Image:
        blank = "", Image.new("RGB", (1, 1), "white")
        rows = [
            [cell, *(self._results.get((photo, painting), blank) for photo in self._photos)]
            for painting, cell in self._paintings.items()
        ]
        return contact_sheet([[blank, *self._photos.values()], *rows], CELL)

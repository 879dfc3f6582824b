"""Scores every pair of a set of photos and a set of paintings, and lays the results out."""

import collections
import itertools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from stylemixer_jax.batch.outputs import default_stem
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.evaluation.scores import Judge, Scores
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.sheets import contact_sheet, fit
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.pipeline.sizes import framed
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import replacing

CELL = 320
# The sheet shows this many photos and paintings at most; all pairs are scored.
SHEET_PHOTOS, SHEET_PAINTINGS = 8, 24

# From a photo and a painting to the result.
Painter = Callable[[Path, Path], Image.Image]
# The photo and the painting that each file is named after.
Readings = dict[Path, tuple[Path | None, Path | None]]


def evaluate(
    paint: Painter,
    photos: Sequence[Path],
    paintings: Sequence[Path],
    output: Path,
    crop: bool = False,
) -> dict[str, float]:
    """Writes `scores.json` and `sheet.jpg` into `output`, and returns the means."""

    def read(path: Path) -> Image.Image:
        return framed(read_picture(path), 0, crop)

    output.mkdir(parents=True, exist_ok=True)
    judge = Judge()
    styles = [judge.profile(read(path))._replace(layout=[]) for path in paintings]
    sheet = [[("", Image.new("RGB", (1, 1), "white"))]]
    sheet += [[_cell(path.stem, read(path))] for path in paintings[:SHEET_PAINTINGS]]
    pairs: list[tuple[Path, Path, Scores]] = []
    with progress(total=len(photos) * len(paintings), unit="pair") as bar:
        for column, photo in enumerate(photos):
            picture = read(photo)
            content, cells = judge.profile(picture), [_cell(photo.stem, picture)]
            for painting, style in zip(paintings, styles, strict=True):
                result = paint(photo, painting)
                scores = judge.score(result, content, style)
                pairs.append((photo, painting, scores))
                cells.append(
                    _cell(f"style {scores.style:.2f}, content {scores.content:.2f}", result)
                )
                bar.update()
            if column < SHEET_PHOTOS:
                for row, cell in zip(sheet, cells, strict=False):
                    row.append(cell)

    means = np.mean([scores for *_, scores in pairs], axis=0).round(3).tolist()
    summary = Scores(*means)._asdict() | {"pairs": len(pairs)}
    rows = [{"photo": str(a), "painting": str(b)} | scores._asdict() for a, b, scores in pairs]
    with replacing(output / "scores.json") as draft:
        draft.write_text(json.dumps({"mean": summary, "pairs": rows}, indent=2) + "\n")
    write_picture(contact_sheet(sheet, CELL), output / "sheet.jpg")
    return summary


def stored_results(folder: Path, photos: Sequence[Path], paintings: Sequence[Path]) -> Painter:
    """Finds results by name: the photo's at one end, the painting's at the other."""
    forward: Readings = {}
    backward: Readings = {}
    for file in map(Path, find_pictures(folder)):
        cuts = [separator.start() for separator in re.finditer(r"[\W_]", file.stem)]
        heads, tails = {file.stem[:i] for i in cuts}, {file.stem[i + 1 :] for i in cuts}
        forward[file] = _named(photos, heads), _named(paintings, tails)
        backward[file] = _named(photos, tails), _named(paintings, heads)
    pairs = list(itertools.product(photos, paintings))
    # If only one order accounts for every pair, all the files are in that order.
    orders = [x for x in (forward, backward) if set(x.values()).issuperset(pairs)]
    files = collections.defaultdict(set)
    for order in orders or (forward, backward):
        for file, pair in order.items():
            files[pair].add(file)

    def only_file(photo: Path, painting: Path) -> Path:
        # The names that `infer` gives say which is which.
        name, found = default_stem(photo, [painting]), sorted(files[photo, painting])
        found = [file for file in found if file.stem == name] or found
        if not found:
            raise StyleMixerError(f"{folder}: no result is named like {name}.jpg")
        if len(found) > 1:
            raise StyleMixerError(
                f"{folder}: the names are ambiguous, as {found[0].name} and {found[1].name} can"
                f" both be {photo.name} painted with {painting.name}; name them like {name}.jpg"
            )
        return found[0]

    chosen = {pair: only_file(*pair) for pair in pairs}
    if len(set(chosen.values())) < len(pairs):
        raise StyleMixerError(
            f"{folder}: the names are ambiguous, as one file stands for two pairs"
        )
    return lambda photo, painting: read_picture(chosen[photo, painting])


def _named(paths: Sequence[Path], stems: set[str]) -> Path | None:
    """The longest name wins, so that "wave" does not claim the results of "big_wave"."""
    return max((x for x in paths if x.stem in stems), key=lambda x: len(x.stem), default=None)


def _cell(label: str, picture: Image.Image) -> tuple[str, Image.Image]:
    return label, fit(picture, CELL)

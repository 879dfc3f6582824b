"""Scores every pair of a set of photos and a set of paintings, and lays the results out."""

import itertools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.evaluation.scores import Judge, Scores
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.sheets import contact_sheet, fit
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.storage import replacing

CELL = 320
# The sheet shows this many photos and paintings at most; all pairs are scored.
SHEET_PHOTOS, SHEET_PAINTINGS = 8, 24

# From a photo and a painting to the result.
Painter = Callable[[Path, Path], Image.Image]


def evaluate(
    paint: Painter, photos: Sequence[Path], paintings: Sequence[Path], output: Path
) -> dict[str, float]:
    """Writes `scores.json` and `sheet.jpg` into `output`, and returns the means."""
    output.mkdir(parents=True, exist_ok=True)
    judge = Judge()
    styles = [judge.profile(read_picture(path))._replace(layout=[]) for path in paintings]
    sheet = [[("", Image.new("RGB", (1, 1), "white"))]]
    sheet += [[_cell(path.stem, read_picture(path))] for path in paintings[:SHEET_PAINTINGS]]
    pairs: list[tuple[Path, Path, Scores]] = []
    with tqdm(total=len(photos) * len(paintings), unit="pair") as bar:
        for column, photo in enumerate(photos):
            picture = read_picture(photo)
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
    found: dict[tuple[Path | None, Path | None], Path] = {}
    for file in map(Path, find_pictures(folder)):
        cuts = [separator.start() for separator in re.finditer(r"[\W_]", file.stem)]
        heads, tails = {file.stem[:i] for i in cuts}, {file.stem[i + 1 :] for i in cuts}
        found.setdefault((_named(photos, tails), _named(paintings, heads)), file)
        found[_named(photos, heads), _named(paintings, tails)] = file
    for photo, painting in itertools.product(photos, paintings):
        if (photo, painting) not in found:
            raise StyleMixerError(
                f"{folder}: no result is named like {photo.stem}_stylized_{painting.stem}.jpg"
            )
    return lambda photo, painting: read_picture(found[photo, painting])


def _named(paths: Sequence[Path], stems: set[str]) -> Path | None:
    """The longest name wins, so that "wave" does not claim the results of "big_wave"."""
    return max((x for x in paths if x.stem in stems), key=lambda x: len(x.stem), default=None)


def _cell(label: str, picture: Image.Image) -> tuple[str, Image.Image]:
    return label, fit(picture, CELL)

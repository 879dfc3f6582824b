"""Scores every pair of a set of photos and a set of paintings, and lays the results out."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm.auto import tqdm

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.evaluation.scores import Judge, Scores
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.sheets import contact_sheet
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
    """Finds each pair's result: the file named after the photo and the painting, in either order."""
    files = [Path(path) for path in find_pictures(folder)]

    def find(photo: Path, painting: Path) -> Path:
        a, b, between = re.escape(photo.stem), re.escape(painting.stem), r"[\W_](.*[\W_])?"
        pattern = re.compile(f"{a}{between}{b}|{b}{between}{a}")
        found = [file for file in files if pattern.fullmatch(file.stem)]
        if not found:
            raise StyleMixerError(
                f"{folder}: no result is named like {photo.stem}_stylized_{painting.stem}.jpg"
            )
        # A longer name is the result of another input, whose own name begins or ends alike.
        return min(found, key=lambda file: len(file.stem))

    results = {(a, b): find(a, b) for a in photos for b in paintings}
    return lambda photo, painting: read_picture(results[photo, painting])


def _cell(label: str, picture: Image.Image) -> tuple[str, Image.Image]:
    return label, ImageOps.contain(picture, (CELL, CELL))

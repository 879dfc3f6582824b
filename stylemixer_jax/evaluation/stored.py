"""Finds another tool's result for each pair, by the files' names."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path

from stylemixer_jax.batch.outputs import default_stem
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.evaluation.report import Painter, Pair
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import read_picture

# The photo and the painting that each file is named after.
Readings = dict[Path, tuple[Path | None, Path | None]]


def stored_results(folder: Path, pairs: Sequence[Pair]) -> Painter:
    """Finds results by name: the photo's at one end, the painting's at the other."""
    photos, paintings = (sorted(set(x)) for x in zip(*pairs, strict=True))
    forward: Readings = {}
    backward: Readings = {}
    for file in map(Path, find_pictures(folder)):
        cuts = [separator.start() for separator in re.finditer(r"[\W_]", file.stem)]
        heads, tails = {file.stem[:i] for i in cuts}, {file.stem[i + 1 :] for i in cuts}
        forward[file] = _named(photos, heads), _named(paintings, tails)
        backward[file] = _named(photos, tails), _named(paintings, heads)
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

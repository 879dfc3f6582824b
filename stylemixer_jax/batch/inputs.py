"""Turns the words of a command into the files that they name."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stylemixer_jax.batch.outputs import earlier_results
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.folders import sort_files

VIDEO_INPUTS = frozenset({
    ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".h264", ".h265", ".hevc",
    ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
    ".mxf", ".ogv", ".qt", ".tod", ".ts", ".vob", ".webm", ".wmv", ".y4m",
})  # fmt: skip
MOST_NAMED = 20

log = logging.getLogger(__name__)


def split(words: Iterable[str]) -> Iterator[str]:
    """Splits at commas, except within the name of a file that exists."""
    for word in words:
        parts = word.split(",")
        while parts:
            parts[0] = os.path.expanduser(parts[0])
            lengths = range(len(parts), 1, -1)
            length = next((n for n in lengths if os.path.exists(",".join(parts[:n]))), 1)
            name, parts = ",".join(parts[:length]), parts[length:]
            if name:
                yield name


def expanded(names: Iterable[str]) -> Iterator[str]:
    """Does what a shell does with patterns, since those of Windows do not."""
    for name in names:
        matches = [] if os.path.lexists(name) else glob.glob(name, recursive=True)
        yield from sorted(matches) or [name]


def find_paintings(names: Iterable[str]) -> list[Path]:
    return [file for x in map(Path, names) for file in (_pictures_in(x) if x.is_dir() else [x])]


def find_contents(paths: Sequence[Path], output: Path) -> list[tuple[Path, Path]]:
    """Each file to paint, with the subfolder that its result goes in. Results are not repainted."""
    folders = {path: _pictures_in(path) for path in paths if path.is_dir()}
    results = earlier_results([file for path in paths for file in folders.get(path, [path])])
    found, output = [], output.resolve()
    for path in paths:
        if path not in folders:
            found.append((path, Path()))
        holds_output = path.resolve() in output.parents
        found += [
            (file, file.parent.relative_to(path))
            for file in folders.get(path, [])
            if not ((holds_output or file in results) and file.resolve().is_relative_to(output))
        ]
    if not found:
        raise StyleMixerError(f"{paths[0]}: no pictures in this folder but earlier results")
    return found


def _pictures_in(folder: Path) -> list[Path]:
    pictures, others = sort_files(folder)
    if others:
        names = [os.path.relpath(path, folder) for path in others[:MOST_NAMED]]
        more = f" and {len(others) - MOST_NAMED} more" if len(others) > MOST_NAMED else ""
        has_video = any(Path(path).suffix.lower() in VIDEO_INPUTS for path in others)
        hint = "; a video is painted when --content names it" if has_video else ""
        log.warning("%s: left out as not pictures: %s%s%s", folder, ", ".join(names), more, hint)
    return [Path(path) for path in pictures]

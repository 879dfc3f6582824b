"""Chooses where results go: never onto an input, nor by default onto any other file."""

import contextlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stylemixer_jax.errors import StyleMixerError

# Leaves room for a counter and a suffix within the 255 bytes that file systems allow.
MAX_STEM_BYTES, MAX_PHOTO_BYTES = 180, 140
JOINT = "_stylized_"


class Target(NamedTuple):
    """Where a file is to go. An empty suffix is left to suit the result."""

    stem: Path
    suffix: str
    # Only a path that the user gave may replace a file.
    is_given: bool

    def path(self, default_suffix: str = "") -> Path:
        return Path(f"{self.stem}{self.suffix or default_suffix}")

    @contextlib.contextmanager
    def reserved(self, default_suffix: str = "") -> Iterator[Path]:
        """The path to write to in the block. Another run may have planned on the same one."""
        path = self.path(default_suffix)
        if self.is_given:
            yield path
            return
        for candidate in map(path.with_stem, _numbered(path.stem)):
            marker = candidate.with_name(f".{candidate.name}.reserved")
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                continue
            try:
                if not os.path.lexists(candidate):
                    yield candidate
                    return
            finally:
                marker.unlink(missing_ok=True)


class Outputs:
    def __init__(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        self._inputs = {_identity(Path(path)) for path in inputs}
        self._claimed: set[Path] = set()
        self._stems: dict[Path, set[str]] = {}

    def claim(self, path: Path) -> Target:
        """A path that the user gave. It may replace an earlier result."""
        if path.is_dir():
            raise StyleMixerError(f"{path}: this is a folder, and a file name is needed")
        if path.exists() and _identity(path) in self._inputs:
            raise StyleMixerError(f"{path}: this is an input, and will not be overwritten")
        if path.resolve() in self._claimed:
            raise StyleMixerError(f"{path}: this is given for two different outputs")
        self._claimed.add(path.resolve())
        self._stems_in(path.parent).add(path.stem.casefold())
        return Target(path.with_suffix(""), path.suffix, is_given=True)

    def fresh(self, folder: Path, stem: str, suffix: str) -> Target:
        """A name that is free under every suffix."""
        taken, names = self._stems_in(folder), _numbered(_shortened(stem, MAX_STEM_BYTES))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        return Target(folder / name, suffix, is_given=False)

    def _stems_in(self, folder: Path) -> set[str]:
        """Also makes the folder and tries writing to it, so that a fault shows before the work."""
        if folder.resolve() not in self._stems:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise StyleMixerError(f"{folder}: cannot write here ({error.strerror})") from error
            self._stems[folder.resolve()] = {path.stem.casefold() for path in folder.iterdir()}
        return self._stems[folder.resolve()]


def default_stem(content: Path, styles: Sequence[Path]) -> str:
    return _shortened(content.stem, MAX_PHOTO_BYTES) + JOINT + "_".join(x.stem for x in styles)


def earlier_results(files: Sequence[Path]) -> set[Path]:
    """The files that are named as a result, map or sheet of another of them is."""
    photos = {_shortened(file.stem, MAX_PHOTO_BYTES) for file in files}

    def is_result(stem: str) -> bool:
        starts = [0, *(x.end() for x in re.finditer("_", stem))]
        return any(stem[i : x.start()] in photos for x in re.finditer(JOINT, stem) for i in starts)

    return {file for file in files if is_result(file.stem)}


def _numbered(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))


def _shortened(name: str, length: int) -> str:
    return os.fsencode(name)[:length].decode(errors="ignore")


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file: links, and other cases on a disk that ignores case."""
    try:
        status = path.stat()
    except OSError as error:
        raise StyleMixerError(f"{path}: {error.strerror}") from error
    return status.st_dev, status.st_ino

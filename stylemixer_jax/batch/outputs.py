"""Chooses where results go: never onto an input, nor by default onto any other file."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from stylemixer_jax.errors import StyleMixerError

# Leaves room for a counter and a suffix within the 255 bytes that file systems allow.
MAX_STEM_BYTES = 180


class Outputs:
    def __init__(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        self._inputs = {_identity(Path(path)) for path in inputs}
        self._claimed: set[Path] = set()
        self._stems: dict[Path, set[str]] = {}

    def claim(self, path: Path) -> Path:
        """A path that the user gave. It may replace an earlier result."""
        if path.is_dir():
            raise StyleMixerError(f"{path}: this is a folder, and a file name is needed")
        if path.exists() and _identity(path) in self._inputs:
            raise StyleMixerError(f"{path}: this is an input, and will not be overwritten")
        if path.resolve() in self._claimed:
            raise StyleMixerError(f"{path}: this is given for two different outputs")
        self._claimed.add(path.resolve())
        self._stems_in(path.parent).add(path.stem.casefold())
        return path

    def fresh(self, folder: Path, stem: str) -> Path:
        """A path without a suffix that is free under every suffix."""
        stem = os.fsencode(stem)[:MAX_STEM_BYTES].decode(errors="ignore")
        taken = self._stems_in(folder)
        names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        return folder / name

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
    return f"{content.stem}_stylized_{'_'.join(style.stem for style in styles)}"


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file: links, and other cases on a disk that ignores case."""
    try:
        status = path.stat()
    except OSError as error:
        raise StyleMixerError(f"{path}: {error.strerror}") from error
    return status.st_dev, status.st_ino

"""Finds the pictures in a folder."""

import mimetypes
import os

from PIL import Image

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import FORMATS, SUFFIXES


def find_pictures(folder: str | os.PathLike[str]) -> list[str]:
    """Paths of the pictures at any depth, in sorted order. Hidden names are passed over."""
    return sort_files(folder)[0]


def sort_files(folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """The pictures, of which there must be some, and the other files."""
    if not os.path.isdir(folder):
        raise StyleMixerError(f"{folder}: no such folder")
    pictures: list[str] = []
    others: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        # Data sets are often linked together, and links can form loops.
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and os.path.realpath(os.path.join(parent, name)) not in visited
        )
        for path in (os.path.join(parent, name) for name in files if not name.startswith(".")):
            (pictures if _is_picture(path) else others).append(path)
    if not pictures:
        raise StyleMixerError(f"{folder}: no pictures in this folder")
    return sorted(pictures), sorted(others)


def _is_picture(path: str) -> bool:
    """By its name where that says anything, since opening 80,000 files takes too long."""
    if os.path.splitext(path)[1].lower() in SUFFIXES:
        return True
    kind, _ = mimetypes.guess_type(path)
    if kind not in (None, "application/octet-stream") or not os.path.isfile(path):
        return False
    try:
        # Camera raw files pass for TIFFs of their thumbnails.
        with Image.open(path, formats=[name for name in FORMATS if name != "TIFF"]):
            return True
    except OSError:
        return False

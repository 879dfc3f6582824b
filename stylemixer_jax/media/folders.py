"""Finds the pictures in a folder."""

import os

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import SUFFIXES


def find_pictures(folder: str | os.PathLike[str]) -> list[str]:
    """Paths of the pictures at any depth, in sorted order. Hidden names are passed over."""
    if not os.path.isdir(folder):
        raise StyleMixerError(f"{folder}: no such folder")
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        # Data sets are often linked together, and links can form loops.
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and os.path.realpath(os.path.join(parent, name)) not in visited
        )
        found += [
            os.path.join(parent, name)
            for name in files
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in SUFFIXES
        ]
    if not found:
        raise StyleMixerError(f"{folder}: no pictures in this folder")
    return sorted(found)

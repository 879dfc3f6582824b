"""Where this project keeps files, and how it writes them."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from etils import epath

ASSETS = Path(__file__).parent / "assets"
EXAMPLES = ASSETS / "examples"


def cache_dir() -> Path:
    return Path(os.environ.get("STYLEMIXER_CACHE") or platformdirs.user_cache_dir("stylemixer"))


@contextlib.contextmanager
def replacing[AnyPath: (Path, epath.Path)](path: AnyPath) -> Iterator[AnyPath]:
    """Yields a path to write to, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

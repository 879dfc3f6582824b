"""Progress bars for people to watch, which stay out of log files and pipes."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress(items: Iterable[Any] | None = None, *, disable: bool = False, **options: Any) -> tqdm:
    """Takes `tqdm`'s arguments. The bar shows in a terminal or a notebook."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(items, disable=disable or not is_watched, **options)

"""Progress bars for people to watch, which stay out of log files and pipes."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tqdm import std
from tqdm.auto import tqdm

# Gets a bar's description and the share done. What it raises stops the work.
type Watcher = Callable[[str, float], None]

_watcher = contextvars.ContextVar[Watcher | None]("watcher", default=None)


def progress(items: Iterable[Any] | None = None, *, disable: bool = False, **options: Any) -> tqdm:
    """Takes `tqdm`'s arguments. The bar shows in a terminal or a notebook."""
    if watcher := _watcher.get():
        return _Relayed(watcher, items, **options)
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(items, disable=disable or not is_watched, **options)


@contextlib.contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """The bars of the block go to `watcher` instead."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class _Relayed(std.tqdm):
    def __init__(self, watcher: Watcher, items: Iterable[Any] | None, **options: Any) -> None:
        super().__init__(items, total=options.get("total"), disable=True)
        self._watcher, self.desc = watcher, options.get("desc", "")
        self.update(0)

    def update(self, n: float = 1) -> None:
        self.n += n
        self._watcher(self.desc, self.n / self.total if self.total else 0)

    def __iter__(self) -> Iterator[Any]:
        for item in self.iterable:
            yield item
            self.update()

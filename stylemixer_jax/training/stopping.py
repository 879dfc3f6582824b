"""Turns SIGTERM, Ctrl-C and a time limit into a request to save and stop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

SIGNALS = (signal.SIGTERM, signal.SIGINT)
# Left for the last step and the last save, so that the run is over by its time limit.
RESERVE_SECONDS = 10


@contextlib.contextmanager
def stop_requests(minutes: float | None) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether to stop. A second Ctrl-C interrupts at once."""
    seconds = math.inf if minutes is None else 60 * minutes
    deadline = time.monotonic() + seconds - min(RESERVE_SECONDS, seconds / 10)
    asked = threading.Event()

    def handle(number: int, _: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    # Only the main thread may handle signals.
    handled = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in handled}
    try:
        yield lambda: asked.is_set() or time.monotonic() > deadline
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

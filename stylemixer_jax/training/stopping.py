"""Turns SIGTERM, Ctrl-C and a time limit into a request to save and stop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Literal

Task = Literal["first step", "step", "save", "sheet"]

SIGNALS = (signal.SIGTERM, signal.SIGINT)
# What a save is taken to need until one has been timed.
SAVE_SECONDS = 10


class Deadline:
    """Times what a run does, so that it can begin to stop early enough."""

    def __init__(self, minutes: float | None) -> None:
        self._end = time.monotonic() + (math.inf if minutes is None else 60 * minutes)
        self._seconds: dict[Task, float] = {"save": SAVE_SECONDS}
        self._asked = threading.Event()

    def allows(self, *tasks: Task) -> bool:
        """Whether there is time for these, if each takes as long as it last did."""
        needed = sum(self._seconds.get(task, 0) for task in tasks)
        return not self._asked.is_set() and time.monotonic() + needed < self._end

    @contextlib.contextmanager
    def timing(self, task: Task) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._seconds[task] = time.monotonic() - began

    @contextlib.contextmanager
    def hearing_signals(self) -> Iterator[None]:
        """A second Ctrl-C interrupts at once."""

        def handle(number: int, _: object) -> None:
            if self._asked.is_set() and number == signal.SIGINT:
                raise KeyboardInterrupt
            self._asked.set()

        # Only the main thread may handle signals.
        handled = SIGNALS if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, handle) for number in handled}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

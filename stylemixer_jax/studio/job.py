"""One request's work, which the page can watch and cancel."""

import threading

from stylemixer_jax.studio.order import Task


class Cancelled(Exception):
    pass


class Job:
    def __init__(self, task: Task, closing: threading.Event) -> None:
        self.task, self._closing = task, closing
        self.cancelled = threading.Event()
        self.doing: tuple[str, float | None] = "", None

    def step(self, label: str, share: float | None = None) -> None:
        """Tells the page what comes next. Here the work may stop."""
        if self.cancelled.is_set():
            raise Cancelled
        self.doing = label, share

    def watch(self, bar: str, share: float) -> None:
        # A bar with a slash is a model's download. The next job would need it too, so it goes on.
        if "/" in bar and not self._closing.is_set():
            self.doing = f"Downloading {bar}", share
        else:
            self.step(bar, share)

"""One request's work, which the page can watch and cancel."""

import threading

from stylemixer_jax.studio.order import Task


class Cancelled(Exception):
    pass


class Job:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.cancelled = threading.Event()
        self.doing: tuple[str, float | None] = "", None

    def step(self, label: str, share: float | None = None) -> None:
        """Tells the page what comes next. Here the work may stop."""
        if self.cancelled.is_set():
            raise Cancelled
        self.doing = label, share

    def watch(self, bar: str, share: float) -> None:
        if "/" in bar:  # A model's repository. The next job would need it too, so this goes on.
            self.doing = f"Downloading {bar}", share
        else:
            self.step(bar, share)

"""Keeps a stage's result for as long as its inputs stay the same."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from PIL import Image


class Kept:
    """A change invalidates exactly the stages that it reaches, as each gets new inputs in turn."""

    def __init__(self) -> None:
        self._last: dict[Callable[..., Any], tuple[Any, Any]] = {}
        # Whoever wants a result that is being made waits for it.
        self._locks: dict[Callable[..., Any], threading.Lock] = {}

    def __call__[*Inputs, Output](
        self, stage: Callable[[*Inputs], Output], *inputs: *Inputs
    ) -> Output:
        with self._locks.setdefault(stage, threading.Lock()):
            if stage not in self._last or not _same(self._last[stage][0], inputs):
                self._last[stage] = inputs, stage(*inputs)
            return self._last[stage][1]


def _same(a: Any, b: Any) -> bool:
    """Pixels are never changed in place, so they need no comparing."""
    if a is b or type(a) is not type(b) or isinstance(a, np.ndarray | jax.Array | Image.Image):
        return a is b
    if isinstance(a, dict):
        return _same(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_same, a, b))
    return a == b

"""Repaint a photo with several paintings, each where it fits."""

import importlib
from typing import TYPE_CHECKING, Any

from stylemixer_jax.errors import StyleMixerError

if TYPE_CHECKING:
    from stylemixer_jax.pipeline.mixer import Result, Style, StyleMixer

__all__ = ["Result", "Style", "StyleMixer", "StyleMixerError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a command can set up its process before JAX starts.
    if name in __all__:
        return getattr(importlib.import_module("stylemixer_jax.pipeline.mixer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

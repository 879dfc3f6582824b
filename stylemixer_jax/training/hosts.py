"""Keeps the hosts of a run of one mind."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from stylemixer_jax.errors import StyleMixerError


def is_lead() -> bool:
    """Whether this is the one host that writes logs and the model."""
    return jax.process_index() == 0


def where(true_here: bool) -> list[int]:
    """The hosts on which something is true. All of them must ask."""
    return np.flatnonzero(multihost_utils.process_allgather(np.array(true_here))).tolist()


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Ends the block on all hosts at once. If it fails on one, it fails on all."""
    try:
        yield
    except (StyleMixerError, OSError):
        where(True)
        raise
    if failed := where(False):
        raise StyleMixerError(f"host {failed[0]} cannot go on; its output says why")


def from_lead(arrays: Any) -> Any:
    return multihost_utils.broadcast_one_to_all(arrays) if jax.process_count() > 1 else arrays

"""Joins the hosts of a multi-host run, and keeps them of one mind about errors."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.weights.tensors import Tensors

# How srun and mpirun say how many processes they started.
LAUNCHER_SIZES = ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE")


def connect(
    coordinator: str | None = None, processes: int | None = None, process_id: int | None = None
) -> None:
    """Starts `jax.distributed` if this is one host of several. Call it before any other JAX."""
    if (coordinator, processes, process_id) != (None, None, None):
        if coordinator is None or processes is None or process_id not in range(processes):
            raise StyleMixerError(
                "--coordinator_address, --num_processes and --process_id go together,"
                " and the id runs from 0 to one below the number"
            )
        is_loopback = coordinator.startswith(("localhost:", "127.", "[::1]:"))
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator if is_loopback else None,
        )
    elif any(int(os.environ.get(name, 1)) > 1 for name in LAUNCHER_SIZES):
        jax.distributed.initialize()
    elif importlib.util.find_spec("libtpu"):
        with contextlib.suppress(ValueError):  # A lone TPU, as in Colab, is not a cluster.
            jax.distributed.initialize()


def is_lead() -> bool:
    """Whether this is the one host that writes logs and the model."""
    return jax.process_index() == 0


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Ends the block on all hosts at once. If it fails on one, it fails on all."""
    try:
        yield
    except (StyleMixerError, OSError):
        multihost_utils.process_allgather(np.array(True))
        raise
    if (failed := multihost_utils.process_allgather(np.array(False))).any():
        raise StyleMixerError(f"host {failed.argmax()} cannot go on; its output says why")


def from_lead(tensors: Tensors) -> Tensors:
    return multihost_utils.broadcast_one_to_all(tensors) if jax.process_count() > 1 else tensors

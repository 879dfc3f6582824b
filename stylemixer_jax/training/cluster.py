"""Works out from the environment whether this process is one of several, and joins them."""

import contextlib
import importlib.util
import logging
import os
import re
from collections.abc import Mapping
from typing import Any

import jax

from stylemixer_jax.errors import StyleMixerError

Environment = Mapping[str, str]

log = logging.getLogger(__name__)


def connect(
    coordinator: str | None = None, processes: int | None = None, process_id: int | None = None
) -> None:
    """Starts `jax.distributed` if this is one host of several. Call it before any other JAX."""
    env = os.environ
    if (coordinator, processes, process_id) != (None, None, None):
        jax.distributed.initialize(**_named(coordinator, processes, process_id))
    elif is_launched(env):
        jax.distributed.initialize(local_device_ids=own_gpus(env))
        if "SLURM_STEP_NUM_TASKS" in env and len(os.sched_getaffinity(0)) <= 2:
            log.warning("This task has too few cores to read pictures; raise --cpus-per-task")
    elif importlib.util.find_spec("libtpu"):
        if (is_pod := is_tpu_pod(env)) is None:
            with contextlib.suppress(ValueError):  # Google's metadata names no cluster.
                jax.distributed.initialize()
        elif is_pod:
            jax.distributed.initialize()
    if jax.process_count() > 1:
        # Only the first host writes this cache. If it alone finds a program there, the others
        # wait for ever for its share of the GPUs' autotuning.
        jax.config.update("jax_enable_compilation_cache", False)


def is_launched(env: Environment) -> bool:
    """Whether srun or mpirun started several processes."""
    return any(int(env.get(x, 1)) > 1 for x in ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"))


def is_tpu_pod(env: Environment) -> bool | None:
    """None if only Google's metadata can tell. Colab and Kaggle list their one host too."""
    if env.get("TPU_PROCESS_ADDRESSES_PATH") or int(env.get("MEGASCALE_NUM_SLICES") or 1) > 1:
        return True
    if (listed := env.get("TPU_PROCESS_ADDRESSES", env.get("TPU_WORKER_HOSTNAMES"))) is not None:
        return "," in listed
    return False if "TPU_SKIP_MDS_QUERY" in env else None


def own_gpus(env: Environment) -> list[int] | None:
    """A launched task's share of the GPUs that it sees.

    To JAX, [] is all of them, and None is those in JAX_LOCAL_DEVICE_IDS or else the task's rank.
    """
    if env.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    rank, tasks = _place_on_node(env)
    listed = env.get("CUDA_VISIBLE_DEVICES") or env.get("ROCR_VISIBLE_DEVICES")
    if tasks == 1 or not listed:
        return [] if tasks == 1 else None
    seen = len(listed.split(","))
    on_node = max(int(env.get("SLURM_GPUS_ON_NODE", 0)), tasks)
    if seen < on_node or env.get("SLURM_GPUS_PER_TASK", "").split(":")[-1] == str(seen):
        return []  # The launcher has hidden the other tasks' GPUs.
    if seen % tasks:
        raise StyleMixerError(
            f"{tasks} tasks cannot share this node's {seen} GPUs evenly; start one task a node"
        )
    return list(range(rank * seen // tasks, (rank + 1) * seen // tasks))


def _place_on_node(env: Environment) -> tuple[int, int]:
    """This task's rank among those of its node, and their number."""
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in env:
        return int(env["OMPI_COMM_WORLD_LOCAL_RANK"]), int(env["OMPI_COMM_WORLD_LOCAL_SIZE"])
    # "4(x2),3" is two nodes of four tasks, then one of three.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", env["SLURM_STEP_TASKS_PER_NODE"])
    tasks = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]
    return int(env["SLURM_LOCALID"]), tasks[int(env["SLURM_NODEID"])]


def _named(address: str | None, processes: int | None, process_id: int | None) -> dict[str, Any]:
    if address is None or processes is None or process_id not in range(processes):
        raise StyleMixerError(
            "--coordinator_address, --num_processes and --process_id go together,"
            " and the id runs from 0 to one below the number"
        )
    is_loopback = address.startswith(("localhost:", "127.", "[::1]:"))
    return {
        "coordinator_address": address,
        "num_processes": processes,
        "process_id": process_id,
        "cluster_detection_method": "deactivate",
        "coordinator_bind_address": address if is_loopback else None,
    }

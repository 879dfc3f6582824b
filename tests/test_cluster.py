"""What a process makes of its surroundings. `jax.distributed.initialize` never really runs."""

import re
from types import SimpleNamespace

import jax
import pytest
from helpers import ROOT

from stylemixer_jax import StyleMixerError
from stylemixer_jax.model.arrays import fastest_dtype
from stylemixer_jax.training import cluster


def slurm(tasks, rank=0, node=0, gpus="0,1,2,3", **more):
    return {
        "SLURM_STEP_NUM_TASKS": "8",
        "SLURM_STEP_TASKS_PER_NODE": tasks,
        "SLURM_LOCALID": str(rank),
        "SLURM_NODEID": str(node),
        "CUDA_VISIBLE_DEVICES": gpus,
    } | more


@pytest.fixture
def connect(monkeypatch):
    """Connects in a made-up environment, and says what was asked of JAX."""

    def connect(env, *flags, tpu=False, cores=8, error=None):
        asked = SimpleNamespace(joined=[], settings={})

        def initialize(**options):
            if error:
                raise error
            asked.joined.append(options)

        fake_jax = SimpleNamespace(
            distributed=SimpleNamespace(initialize=initialize),
            process_count=lambda: 1 + len(asked.joined),
            config=SimpleNamespace(update=asked.settings.__setitem__),
        )
        fake_os = SimpleNamespace(environ=env, sched_getaffinity=lambda _: range(cores))
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "jax", fake_jax)
            patch.setattr(cluster, "os", fake_os)
            patch.setattr(cluster.importlib.util, "find_spec", lambda _: tpu)
            cluster.connect(*flags)
        return asked

    return connect


@pytest.mark.parametrize(
    ("env", "joins"),
    [
        ({"TPU_PROCESS_ADDRESSES": "local", "TPU_WORKER_HOSTNAMES": "localhost"}, False),
        ({"TPU_WORKER_HOSTNAMES": "localhost", "TPU_SKIP_MDS_QUERY": "1"}, False),
        ({"TPU_SKIP_MDS_QUERY": "1"}, False),
        ({"TPU_WORKER_HOSTNAMES": "a.pod,b.pod", "TPU_SKIP_MDS_QUERY": "1"}, True),
        ({"TPU_PROCESS_ADDRESSES": "a:8471,b:8471"}, True),
        ({"TPU_WORKER_HOSTNAMES": "a.pod", "MEGASCALE_NUM_SLICES": "2"}, True),
        ({"TPU_PROCESS_ADDRESSES_PATH": "addresses.txt"}, True),
        ({}, True),
    ],
)
def test_a_lone_tpu_is_no_cluster(connect, env, joins):
    assert bool(connect(env, tpu=True).joined) == joins
    assert not connect(env, tpu=False).joined


def test_a_failure_to_join_is_passed_over_only_where_there_may_be_no_pod(connect):
    error = ValueError("coordinator_address should be defined.")
    assert not connect({}, tpu=True, error=error).joined
    with pytest.raises(ValueError, match="coordinator_address"):
        connect({"TPU_WORKER_HOSTNAMES": "a,b"}, tpu=True, error=error)


@pytest.mark.parametrize(
    ("env", "gpus"),
    [
        (slurm("1(x8)", node=7), []),
        (slurm("4(x2)", rank=3), [3]),
        (slurm("2(x4)", rank=1, gpus="4,5,6,7"), [2, 3]),
        (slurm("4,2(x2)", rank=1, node=2), [2, 3]),
        (slurm("4(x2)", rank=3, gpus="0"), []),
        (slurm("2(x4)", rank=1, gpus="0,1", SLURM_GPUS_PER_TASK="a100:2"), []),
        (slurm("2(x4)", rank=1, gpus="2,3", SLURM_GPUS_ON_NODE="4"), []),
        (slurm("4(x2)", gpus=""), None),
        (slurm("1(x8)", JAX_LOCAL_DEVICE_IDS="2"), None),
        (
            {
                "OMPI_COMM_WORLD_SIZE": "2",
                "OMPI_COMM_WORLD_LOCAL_SIZE": "1",
                "OMPI_COMM_WORLD_LOCAL_RANK": "0",
            },
            [],
        ),
    ],
)
def test_tasks_share_out_all_of_a_nodes_gpus(connect, env, gpus):
    assert connect(env).joined == [{"local_device_ids": gpus}]


def test_gpus_that_would_go_unused_are_refused(connect):
    with pytest.raises(StyleMixerError, match="3 tasks cannot share this node's 4 GPUs"):
        connect(slurm("3(x2)"))


def test_one_task_or_a_batch_script_is_no_cluster(connect):
    for env in (slurm("1", SLURM_STEP_NUM_TASKS="1"), {"SLURM_NTASKS": "8"}):
        assert not connect(env).joined


def test_only_a_lone_host_uses_the_compilation_cache(connect):
    assert connect({}).settings == {}
    for asked in (connect(slurm("1(x8)")), connect({}, "host0:1234", 2, 1)):
        assert asked.settings == {"jax_enable_compilation_cache": False}
        assert asked.settings.keys() <= jax.config.values.keys()


def test_a_task_is_given_cores_to_read_pictures_or_warned(connect, caplog):
    connect(slurm("1(x8)"))
    assert not caplog.text
    connect(slurm("1(x8)"), cores=1)
    assert "--cpus-per-task" in caplog.text
    (command,) = re.findall(r"^srun .*", (ROOT / "docs" / "training.md").read_text(), re.M)
    assert int(re.search(r"--cpus-per-task (\d+)", command)[1]) > 2


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ({"platform": "cpu"}, "float32"),
        ({"platform": "gpu", "compute_capability": "7.5"}, "float32"),
        ({"platform": "gpu", "compute_capability": "8.0"}, "bfloat16"),
        ({"platform": "gpu", "compute_capability": "12.0"}, "bfloat16"),
        ({"platform": "gpu", "compute_capability": "gfx90a"}, "bfloat16"),
        ({"platform": "tpu"}, "bfloat16"),
    ],
)
def test_bfloat16_is_used_only_where_the_hardware_has_it(device, dtype):
    assert fastest_dtype(SimpleNamespace(**device)) == dtype

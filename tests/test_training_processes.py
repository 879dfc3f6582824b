"""Training as it really runs: separate processes, signals and a full disk."""

import resource
import shutil
import signal
import socket
import time

import numpy as np
import pytest
from helpers import PHOTOS, difference, finish, metrics, start

from stylemixer_jax import StyleMixer
from stylemixer_jax.weights.folder import load_model

pytestmark = pytest.mark.slow

STEPS = 40
# Sums in another order round differently, and training amplifies that step by step.
COMPARED = 6


def train(workdir, *flags, **options):
    return start("train", "--config", "smoke", "--workdir", workdir, *flags, **options)


def two_hosts(workdirs, *flags):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = ("--coordinator_address", address, "--num_processes", 2)
    return [train(x, *flags, *cluster, "--process_id", host) for host, x in enumerate(workdirs)]


def wait_for_step(workdir, step, process):
    deadline, log = time.monotonic() + 300, workdir / "metrics.jsonl"
    while not (log.exists() and log.read_text().count("\n") >= step):
        assert process.poll() is None and time.monotonic() < deadline, finish(process)
        time.sleep(0.02)


def losses(workdir, steps=COMPARED):
    return [line["loss"] for line in metrics(workdir)[:steps]]


def checkpoints(workdir):
    return sorted(int(x.name) for x in (workdir / "checkpoints").iterdir() if x.name.isdigit())


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("undisturbed")
    finish(train(workdir))
    return workdir


def test_the_loss_falls_and_the_model_stylizes(undisturbed, photo, paintings):
    lines = metrics(undisturbed)
    assert [line["step"] for line in lines] == list(range(1, STEPS + 1))
    assert np.mean(losses(undisturbed, STEPS)[-5:]) < 0.75 * np.mean(losses(undisturbed, 5))
    names = ("content", "style", "identity", "contextual", "gradient_norm", "input_wait")
    assert all(line[name] > 0 for line in lines for name in names)
    assert (undisturbed / "samples" / f"{STEPS:07d}.jpg").exists()
    assert list((undisturbed / "tensorboard").iterdir())

    mixer = StyleMixer.from_pretrained(undisturbed / "model")
    first, second = (mixer.stylize(photo, x, style_size=0).image for x in paintings[:2])
    assert first.size == photo.size and difference(first, second) > 1


def test_a_killed_run_resumes_to_the_same_weights(undisturbed, tmp_path):
    process = train(tmp_path)
    wait_for_step(tmp_path, 12, process)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert "Resuming from step" in finish(train(tmp_path))
    ours, theirs = (load_model(x / "model").tensors for x in (tmp_path, undisturbed))
    np.testing.assert_equal(ours, theirs)
    assert losses(tmp_path, None) == losses(undisturbed, None)


def test_two_devices_give_the_same_losses_and_three_resume_them(undisturbed, tmp_path):
    finish(train(tmp_path, "--steps", 3, devices=2))
    # A batch of four divides neither over three devices nor into two parts on each.
    flags = ("--steps", COMPARED, "--config.runtime.accumulation=2")
    assert "batches of 4 pairs" in finish(train(tmp_path, *flags, devices=3))
    assert losses(tmp_path) == pytest.approx(losses(undisturbed), rel=1e-3)


def test_two_hosts_give_the_same_losses_and_stop_together(undisturbed, tmp_path):
    lead, other = two_hosts([tmp_path, tmp_path], "--steps", 10_000)
    try:
        wait_for_step(tmp_path, COMPARED, lead)
        other.terminate()
        assert "Stopped" in finish(lead)
        assert "Stopped" not in finish(other)
    finally:
        lead.kill(), other.kill()
    last = metrics(tmp_path)[-1]["step"]
    assert checkpoints(tmp_path)[-1] == last < 10_000
    assert losses(tmp_path) == pytest.approx(losses(undisturbed), rel=1e-3)
    assert f"Resuming from step {last}" in finish(train(tmp_path, "--steps", last + 1))


def test_hosts_that_do_not_share_the_work_directory_are_refused_at_once(tmp_path):
    processes = two_hosts([tmp_path / "here", tmp_path / "there"])
    try:
        assert all("Give --workdir a gs:// path" in finish(x, 1) for x in processes)
    finally:
        [x.kill() for x in processes]
    assert not list(tmp_path.glob("*/metrics.jsonl"))


def test_a_second_run_is_refused_and_ctrl_c_saves(tmp_path):
    flags = ("--steps", 10**6, "--config.runtime.checkpoint_every=1000000")
    first = train(tmp_path, *flags)
    try:
        wait_for_step(tmp_path, 1, first)
        first.send_signal(signal.SIGSTOP)
        assert "another run is using" in finish(train(tmp_path), 1)
        first.send_signal(signal.SIGCONT)
        first.send_signal(signal.SIGINT)
        finish(first)
    finally:
        first.kill()
    assert checkpoints(tmp_path) == [metrics(tmp_path)[-1]["step"]]


def test_a_failed_save_leaves_the_last_checkpoint_and_model(undisturbed, tmp_path):
    workdir = shutil.copytree(undisturbed, tmp_path / "run")
    weights = (workdir / "model" / "weights.safetensors").read_bytes()
    no_caches = {
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "1e6",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    process = train(workdir, "--steps", 45, env=no_caches)
    # No file may grow past this, which the logs fit in and a checkpoint does not.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (30_000, 30_000))
    output = finish(process, 1)
    assert "error: cannot save step 45" in output and "Traceback" not in output, output
    assert (workdir / "model" / "weights.safetensors").read_bytes() == weights
    assert f"Resuming from step {STEPS}" in finish(train(workdir, "--steps", 45))


def test_training_from_a_prepared_tfds_data_set(tmp_path):
    pytest.importorskip("tensorflow_datasets")
    folder = shutil.copytree(PHOTOS, tmp_path / "pictures")
    (folder / "broken.jpg").write_text("<html>")
    env = {"TFDS_DATA_DIR": str(tmp_path / "tfds")}
    output = finish(start("prepare", folder, "--name", "holiday", "--short_side", 96, env=env))
    assert "broken.jpg" in output and "Prepared 4 pictures" in output
    assert list((tmp_path / "tfds").rglob("*.array_record*"))

    finish(train(tmp_path / "run", "--steps", 2, "--content_dir", "tfds:holiday:1.0.0", env=env))
    lines = metrics(tmp_path / "run")
    assert len(lines) == 2 and lines[-1]["bad_photos"] == 0 and lines[-1]["loss"] > 0

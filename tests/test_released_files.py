"""A work directory that release 0.1.0 wrote, and what that release made of it next."""

import json
import shutil
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest
from etils import epath
from helpers import GOLDEN, PAINTINGS, PHOTOS, metrics

from stylemixer_jax import StyleMixerError
from stylemixer_jax.training.config_files import default_workdir, load_config
from stylemixer_jax.training.loop import train
from stylemixer_jax.training.update.optimizer import split_state
from stylemixer_jax.training.workdir.checkpoints import Checkpoint, Checkpoints, Progress
from stylemixer_jax.training.workdir.record import check_continues, read_record
from stylemixer_jax.weights.folder import load_model
from stylemixer_jax.weights.tensors import network_from

pytestmark = pytest.mark.usefixtures("unoptimized")

CONFIG = load_config("smoke", {"optimizer.name": "muon", "model.decoder_blocks": "0,0,1"})


@pytest.fixture
def expected(tmp_path, monkeypatch):
    with tarfile.open(GOLDEN / "release_0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return dict(np.load("expected.npz"))


def test_its_model_paints_the_same_picture(expected):
    model = load_model("run/model")
    pair = np.random.default_rng(0).random((2, 1, 32, 32, 3), np.float32)
    picture = jax.jit(lambda x: network_from(model.config, x)(*pair))(model.tensors)
    np.testing.assert_allclose(picture, expected["picture"].clip(0, 1), atol=1e-4)


@pytest.mark.slow
def test_its_run_resumes_to_the_same_losses(expected, tmp_path):
    train(CONFIG, "run", steps=6)
    losses = [line["loss"] for line in metrics(tmp_path / "run")]
    assert losses == pytest.approx(expected["losses"], rel=1e-4)
    # The upgraded record, with the pictures where they are now, is one that resumes too.
    assert train(CONFIG, "run", steps=6).step == 6


def test_a_run_with_retired_losses_goes_on_without_them(expected, caplog):
    record = json.loads(Path("run/run.json").read_text())
    record["config"]["stages"][0]["losses"] |= {"adversarial": 2.0, "identity_share": 0.25}
    Path("run/run.json").write_text(json.dumps(record))
    assert load_config("run/run.json").stages == CONFIG.stages
    assert "goes on without it" in caplog.text


def test_a_checkpoint_with_a_critic_gives_the_network_and_its_optimiser(tmp_path):
    def counting(names):
        states = split_state(CONFIG, {x: np.zeros((1, 1, 2, len(x)), np.float32) for x in names})
        return jax.tree.map(lambda x: np.arange(x.size, dtype=x.dtype).reshape(x.shape), states)

    names = ["decoder.kernel", "decoder.bias", "encoder.kernel"]
    stored = counting([*names, "critic.layers.0.kernel", "critic.layers.0.bias"])
    checkpoints, wanted = Checkpoints(epath.Path(tmp_path)), counting(names)
    checkpoints.save(Checkpoint(*stored, Progress(3)))
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:1], "data"), jax.P())
    jax.tree.map(np.testing.assert_array_equal, checkpoints.restore(*wanted, sharding)[:2], wanted)


def test_its_run_is_not_continued_on_other_pictures(expected):
    shutil.copytree(PAINTINGS, "paintings")
    others = shutil.copytree(PAINTINGS, "others")
    shutil.copy(PHOTOS / "macaw.webp", f"{others}/the_harvest.jpg")
    with pytest.raises(StyleMixerError, match=r"run: it was trained on other pictures.* others\."):
        train(CONFIG.replace(style_dir=others), "run")


def test_only_the_widths_of_levels_in_use_must_match(expected):
    stored = read_record(epath.Path("run"))

    def widths(*channels):
        model = stored.config.model.replace(level_channels=channels)
        return stored.replace(config=stored.config.replace(model=model))

    check_continues(stored, widths(256, 256, 8, 8, 8), "run")
    with pytest.raises(StyleMixerError, match=r"level_channels.relu3_1 was 8, now 9\."):
        check_continues(stored, widths(8, 8, 9, 8, 8), "run")


def test_a_runs_record_is_a_config_that_continues_it(expected):
    """For a run whose bundled config has changed since."""
    assert default_workdir("run/run.json") == "run"
    config = load_config("run/run.json", {"runtime.log_every": "7"})
    stored = read_record(epath.Path("run"))
    check_continues(stored, stored.replace(config=config), "run")
    assert config.stages == CONFIG.stages and config.runtime.log_every == 7

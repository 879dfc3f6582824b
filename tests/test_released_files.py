"""A work directory that release 0.1.0 wrote, and what that release made of it next."""

import shutil
import tarfile

import jax
import numpy as np
import pytest
from etils import epath
from helpers import GOLDEN, PAINTINGS, PHOTOS, metrics

from stylemixer_jax import StyleMixerError
from stylemixer_jax.training.config_files import default_workdir, load_config
from stylemixer_jax.training.loop import train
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

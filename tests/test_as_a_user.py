"""The packaged model, the installed wheel, the notebooks and the manual's examples."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from helpers import PAINTINGS, PHOTOS, ROOT, difference
from PIL import Image

from stylemixer_jax import StyleMixer
from stylemixer_jax.pipeline.stages.encode import encode
from stylemixer_jax.weights.folder import PACKAGED, load_model

pytestmark = pytest.mark.slow


def test_the_wheel_mixes_the_examples_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")

    def run(*arguments):
        command, env = [sys.executable, *arguments], os.environ | {"PYTHONPATH": "site"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    assert (tmp_path / "site" / "stylemixer_jax" / "configs" / "lean.py").exists()
    said = run("-m", "stylemixer_jax", "infer", "--assignment", "map.png")
    result = Image.open(tmp_path / said.removeprefix("Saved ").strip())
    photo = Image.open(PHOTOS / "neuschwanstein.webp")
    assert result.size == photo.size and difference(result, photo) > 20
    # The castle takes the church, and the forest the harvest.
    assignment = np.asarray(Image.open(tmp_path / "map.png"))
    assert (assignment[280:420, 260:520] == 0).all() and (assignment[600:] == 1).all()


def test_tiny_is_small_and_needs_no_download(monkeypatch):
    monkeypatch.setattr("stylemixer_jax.weights.vgg.load_pretrained", None)
    assert sum(x.nbytes for x in load_model("tiny").tensors.values()) / 2 < 3e6


@pytest.mark.parametrize("model", PACKAGED)
def test_a_model_takes_the_paintings_colours_and_keeps_the_photos_shapes(model):
    photo, painting = Image.open(PHOTOS / "neuschwanstein.webp"), PAINTINGS / "the_harvest.jpg"
    result = StyleMixer.from_pretrained(model).stylize(photo, painting).image
    ours, before, goal = (np.mean(x, (0, 1)) for x in (result, photo, Image.open(painting)))
    assert np.linalg.norm(ours - goal) < 0.25 * np.linalg.norm(before - goal)
    edges = [np.diff(np.float32(x.convert("L").reduce(8))).ravel() for x in (result, photo)]
    assert np.corrcoef(edges)[0, 1] > 0.6


@pytest.mark.parametrize("model", PACKAGED)
def test_a_model_finds_a_face_that_is_pasted_into_a_landscape(model):
    mixer, scene = StyleMixer.from_pretrained(model), Image.open(PHOTOS / "neuschwanstein.webp")
    canvas = mixer.encode_photo(scene).canvas
    canvas.paste(Image.open(PHOTOS.parent / "portraits/astronaut.webp").crop((128, 0, 320, 192)))
    faces = encode(mixer.engine, canvas, np.ones(canvas.size[::-1], np.float32)).faces[0, ..., 0]
    assert faces[12:18, 10:14].mean() > 0.6 and faces[:, 28:].mean() < 0.05


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PHOTOS / "neuschwanstein.webp", "photo.jpg")
    shutil.copy(PAINTINGS / "church_at_auvers.jpg", "a.jpg")
    shutil.copy(PAINTINGS / "the_harvest.jpg", "b.jpg")
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)), {})
    assert Image.open("out.png").size == Image.open("photo.jpg").size


def test_the_augmentation_example_learns(unoptimized):
    page, names = (ROOT / "docs/network.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert names["painted"].shape == names["photos"].shape
    assert 0.005 < np.abs(names["params"]).max() < 0.04

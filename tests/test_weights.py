import json
import shutil

import numpy as np
import pytest
from flax import nnx
from helpers import relative_error
from safetensors.numpy import load_file, save_file

from stylemixer_jax import StyleMixerError
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.storage import ASSETS
from stylemixer_jax.training.config_files import load_config
from stylemixer_jax.weights import hub
from stylemixer_jax.weights.dinov2 import load_dino
from stylemixer_jax.weights.folder import load_model
from stylemixer_jax.weights.tensors import filled, tensors_of
from stylemixer_jax.weights.vgg import REVISIONS, load_vgg

# Torchvision's positions of VGG-19's convolutions up to relu5_1, and their widths.
VGG19 = {0: 64, 2: 64, 5: 128, 7: 128, 10: 256, 12: 256, 14: 256, 16: 256}
VGG19 |= {19: 512, 21: 512, 23: 512, 25: 512, 28: 512}


def use_caches_in(folder, monkeypatch):
    monkeypatch.setenv("STYLEMIXER_CACHE", str(folder))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder / "hub"))


def test_vgg19_loads_from_a_file_in_timms_layout(tmp_path):
    rng, inputs, stored = np.random.default_rng(0), 3, {"head.fc.bias": np.zeros(9, np.float32)}
    for position, width in (VGG19 | {30: 512}).items():
        kernel = rng.standard_normal((width, inputs, 3, 3), np.float32) / np.float32(
            inputs**0.5 * 2
        )
        stored[f"features.{position}.weight"] = kernel
        stored[f"features.{position}.bias"] = rng.standard_normal(width, np.float32) / 10
        inputs = width
    save_file(stored, tmp_path / "vgg19.safetensors")

    image = rng.random((32, 32, 3), np.float32)
    x, expected = (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], []
    for position in VGG19:
        if position in (5, 10, 19, 28):
            x = x.reshape(len(x) // 2, 2, -1, 2, x.shape[-1]).max((1, 3))
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(x, ((1, 1), (1, 1), (0, 0)), "reflect"), (3, 3), (0, 1)
        )
        x = np.tensordot(windows, stored[f"features.{position}.weight"], ((2, 3, 4), (1, 2, 3)))
        x = np.maximum(x + stored[f"features.{position}.bias"], 0)
        if position in (0, 5, 10, 19, 28):
            expected.append(x)

    abstract = nnx.eval_shape(lambda: Encoder("vgg19", nnx.Rngs(0)))
    tensors = {name: np.ones(x.shape, np.float32) for name, x in tensors_of(abstract).items()}
    loaded = load_vgg("vgg19", tmp_path / "vgg19.safetensors")
    tensors |= {name.removeprefix("encoder."): x for name, x in loaded.items()}
    features = nnx.jit(Encoder.__call__)(filled(abstract, tensors), image[None])
    for ours, theirs in zip(features.values(), expected, strict=True):
        assert relative_error(ours[0], theirs) < 1e-4

    with pytest.raises(StyleMixerError, match=r"missing tensors: features.17.bias"):
        load_vgg("vgg16", tmp_path / "vgg19.safetensors")


@pytest.mark.slow
def test_downloads_are_partial_verified_and_cached(tmp_path, monkeypatch):
    first_bias = load_vgg("vgg16")["encoder.blocks.0.0.bias"]
    use_caches_in(tmp_path, monkeypatch)
    source = hub.Pretrained(
        "timm/vgg16.tv_in1k", {"features.0.bias": (64,)}, "0" * 64, REVISIONS["vgg16"]
    )
    with pytest.raises(StyleMixerError, match="checksum"):
        hub.load_pretrained(source)
    assert not list(tmp_path.iterdir())

    source = source._replace(digest=hub.digest({"": first_bias}))
    hub.load_pretrained(source)
    (cached,) = tmp_path.iterdir()
    assert cached.stat().st_size < 1000

    cached.write_bytes(cached.read_bytes()[:-4] + bytes(4))
    np.testing.assert_equal(hub.load_pretrained(source), {"features.0.bias": first_bias})
    monkeypatch.setattr(hub, "_download", None)
    np.testing.assert_equal(hub.load_pretrained(source), {"features.0.bias": first_bias})


@pytest.mark.parametrize("commit", ["a" * 40, "b" * 40])
def test_a_copy_in_hugging_faces_cache_is_used_if_it_is_right(commit, tmp_path, monkeypatch):
    use_caches_in(tmp_path, monkeypatch)
    wanted, downloads = {"bias": np.float32([1, 2])}, []
    source = hub.Pretrained("maker/model", {"bias": (2,)}, hub.digest(wanted), "a" * 40)
    repository = tmp_path / "hub" / "models--maker--model"
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("b" * 40)
    monkeypatch.setattr(hub, "_download", lambda x: downloads.append(x) or wanted)
    for bias, count in (([1, 2], 0), ([1, 3], 1)):
        stored = {"bias": np.float32(bias), "other": np.ones(1)}
        save_file(stored, repository / "snapshots" / commit / hub.FILENAME)
        np.testing.assert_equal(hub.load_pretrained(source), wanted)
        assert len(downloads) == count


def test_a_download_asks_for_the_pinned_revision(tmp_path, monkeypatch):
    def refuse(repository, filename, revision):
        raise ConnectionError(f"asked for {revision}")

    use_caches_in(tmp_path, monkeypatch)
    monkeypatch.setattr("huggingface_hub.parse_safetensors_file_metadata", refuse)
    for load in (lambda: load_vgg("vgg16"), load_dino):
        with pytest.raises(StyleMixerError, match=r"asked for ([0-9a-f]{40}).*resolve/\1/"):
            load()


def test_offline_the_error_says_what_to_get_and_where_to_put_it(tmp_path, monkeypatch):
    def offline(source):
        raise ConnectionError("no route")

    use_caches_in(tmp_path, monkeypatch)
    monkeypatch.setattr(hub, "_download", offline)
    with pytest.raises(StyleMixerError) as error:
        load_vgg("vgg19")
    assert "huggingface.co/timm/vgg19.tv_in1k/resolve/main/model.safetensors" in str(error.value)
    assert str(tmp_path / "timm--vgg19.tv_in1k.safetensors") in str(error.value)


def edit_description(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def spoil_weights(folder):
    tensors = load_file(folder / "weights.safetensors")
    save_file(tensors | {"amplifier": np.float32([np.nan])}, folder / "weights.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: (x / "model.json").unlink(), "neither a folder"),
        (lambda x: (x / "model.json").write_text("{"), "damaged"),
        (lambda x: (x / "weights.safetensors").unlink(), "damaged"),
        (lambda x: (x / "weights.safetensors").write_bytes(b"version https://git-lfs"), "damaged"),
        (lambda x: edit_description(x, format_version=99, novelty=1), "version 99 is newer"),
        (lambda x: edit_description(x, architecture={}), "missing tensors"),
        (spoil_weights, "non-finite tensors: amplifier"),
    ],
)
def test_a_bad_model_folder_is_named_with_its_fault(toy_folder, tmp_path, damage, message):
    folder = shutil.copytree(toy_folder, tmp_path / "broken")
    damage(folder)
    with pytest.raises(StyleMixerError, match=f"broken.*{message}"):
        load_model(folder)


@pytest.mark.slow
def test_the_packaged_model_is_small_and_made_by_its_config():
    weights = ASSETS / "lean" / "weights.safetensors"
    assert weights.stat().st_size < 15e6
    assert {x.dtype for x in load_file(weights).values()} == {np.dtype("float16")}
    assert load_model("lean").config == load_config("lean").model.replace(spare_faces=True)

"""The paper's network, through the importer, against numbers from the authors' code."""

import jax
import numpy as np
import pytest
from helpers import GOLDEN, authors_tensors, relative_error

from stylemixer_jax import StyleMixer, StyleMixerError
from stylemixer_jax.cli import main
from stylemixer_jax.model.network import weakened
from stylemixer_jax.training.config_files import load_config
from stylemixer_jax.training.update.objective import Objective, Pairs
from stylemixer_jax.weights.authors import authors_names, import_tensors
from stylemixer_jax.weights.folder import load_model, save_model
from stylemixer_jax.weights.tensors import network_from

pytestmark = pytest.mark.slow

EXPECTED = dict(np.load(GOLDEN / "expected.npz"))
INPUTS = {"content", "style", "batch_content", "batch_style"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authors")
    save_model(import_tensors(authors_tensors()), folder)
    return load_model(folder)


@pytest.fixture(scope="module")
def computed(model):
    config, names = load_config("base"), authors_names()
    wanted = {ours for ours, theirs in names.items() if f"grad/{theirs}" in EXPECTED}

    def forward(tensors, content, style):
        network = network_from(model.config, tensors)
        photo, painting = network.encode(content), network.encode(style)
        reassembled, _, confidence = network.attention(photo, painting)
        merged, own = (network.merge(photo, x)[0] for x in (painting, photo))
        cropped = np.s_[:, : content.shape[1], : content.shape[2]]
        return {f"style_{level}": x[..., :4] for level, x in network.encoder(style).items()} | {
            "content_fused": photo.pyramid[..., :32],
            "style_fused": painting.pyramid[..., :32],
            "reassembled": reassembled[..., :32],
            "confidence": confidence,
            "image": network.decode(merged)[cropped],
            "image_alpha_half": network.decode(weakened(merged, own, 0.5))[cropped],
        }

    def loss(chosen, tensors, pairs):
        network = network_from(model.config, tensors | chosen)
        return Objective(network, pairs, config.stages[0].losses, config.contextual)()

    halves = np.float32([0.5, 0.5])
    pairs = Pairs(EXPECTED["batch_content"], EXPECTED["batch_style"], halves)
    with jax.default_matmul_precision("highest"):
        values = jax.jit(forward)(model.tensors, EXPECTED["content"] / 255, EXPECTED["style"] / 255)
        (total, terms), grads = jax.jit(jax.value_and_grad(loss, has_aux=True))(
            {name: model.tensors[name] for name in wanted}, model.tensors, pairs
        )
    values |= {f"loss_{name}": x for name, x in (terms | {"total": total}).items()}
    return values | {f"grad/{names[name]}": x for name, x in grads.items()}


@pytest.mark.parametrize("key", sorted(EXPECTED.keys() - INPUTS))
def test_matches_the_authors_code(computed, key):
    assert relative_error(computed[key], EXPECTED[key]) < (3e-3 if "grad" in key else 1e-4)


def test_an_imported_model_gives_the_authors_picture(model):
    result = StyleMixer(model).stylize(EXPECTED["content"][0], EXPECTED["style"][0], style_size=0)
    assert np.abs(np.asarray(result.image) - 255 * EXPECTED["image"][0].clip(0, 1)).max() < 1


def test_missing_extra_and_misshapen_tensors_are_named():
    tensors = authors_tensors() | {"decoder.99.bias": np.zeros(3), "amplifier.scale": np.ones(2)}
    del tensors["non_local.W.weight"]
    with pytest.raises(
        StyleMixerError,
        match=r"missing.*non_local.W.weight.*unexpected.*decoder.99.bias.*amplifier.scale is \(2,",
    ):
        import_tensors(tensors)


def test_import_command_reads_a_legacy_checkpoint(model, tmp_path, capsys):
    torch = pytest.importorskip("torch")
    file = tmp_path / "iter_80000.pth.tar"
    tensors = {name: torch.from_numpy(x) for name, x in authors_tensors().items()}
    torch.save(tensors, file, _use_new_zipfile_serialization=False)
    command = ["import", str(file), "--output", str(tmp_path / "model")]
    assert main(command) == 0
    np.testing.assert_equal(load_model(tmp_path / "model").tensors, model.tensors)

    assert main(command) == 1
    assert "already holds a model" in capsys.readouterr().err
    file.write_text("<html>")
    assert main([*command[:-1], str(tmp_path / "other")]) == 1
    assert "not a checkpoint" in capsys.readouterr().err

"""One update: the objective's terms, the optimiser, and the precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import metrics, relative_error
from jax.sharding import Mesh

from stylemixer_jax.model.encoder import _local_contrast
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.training.config import Losses, Optimizer
from stylemixer_jax.training.config_files import load_config
from stylemixer_jax.training.data.batches import Loader
from stylemixer_jax.training.loop import train
from stylemixer_jax.training.run import Run
from stylemixer_jax.training.schedule import spans
from stylemixer_jax.training.update.objective import Objective
from stylemixer_jax.training.update.optimizer import ADAM_SHARE, make_optimizer, split_state
from stylemixer_jax.training.update.step import make_step
from stylemixer_jax.weights.folder import load_model
from stylemixer_jax.weights.tensors import abstract_tensors, network_from, shapes_of

pytestmark = pytest.mark.usefixtures("unoptimized")

SMOKE = load_config("smoke")
NOTHING = {"content": 0, "style": 0, "contextual": 0, "identity_pixels": 0, "identity_features": 0}


def first_batch(config):
    return Loader(config, 1, [0]).batch(next(spans(config.stages)), 0)


PAIRS = jax.tree.map(lambda x: x[0, 0], first_batch(SMOKE).pairs)


def objective(network, losses, dtype="float32"):
    return Objective(network, PAIRS, losses, SMOKE.contextual, dtype)()


@pytest.fixture(scope="module")
def toy_model(toy_folder):
    return load_model(toy_folder)


def test_a_stage_takes_exactly_the_losses_that_it_names():
    """Without the amplifier, an identity pass is a picture painted with itself."""
    losses = Losses(**NOTHING | {"variation": 7, "identity_pixels": 2})
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal(0, 0.1, shape) for name, shape in shapes_of(SMOKE.model).items()}

    def compute(tensors):
        network = network_from(SMOKE.model.replace(amplifier=False), tensors)
        photos, paintings = np.float32(PAIRS[:2]) / 255
        contents, styles = np.r_[photos, photos, paintings], np.r_[paintings, photos, paintings]
        merged, _ = network.merge(network.encode(contents), network.encode(styles))
        return objective(network, losses), network.decode(merged)

    (total, terms), pictures = jax.jit(compute)(tensors)
    results, copies = np.split(np.asarray(pictures), [len(PAIRS.content)])
    variation = sum(np.abs(np.diff(results, axis=axis)).mean() for axis in (1, 2))
    identity = 2 * 2 * np.mean((copies - np.r_[PAIRS.content, PAIRS.style] / 255) ** 2)
    assert terms == pytest.approx({"variation": variation, "identity": identity}, rel=1e-4)
    assert total == pytest.approx(7 * variation + identity, rel=1e-4)


def test_crossed_pairs_are_every_photo_of_a_group_with_each_of_its_paintings(toy_model):
    losses = Losses(**NOTHING | {"content": 1, "style": 1, "halo": 1})
    photos, paintings = (
        PAIRS.content[[0, 0, 1, 1, 2, 2, 3, 3]],
        PAIRS.style[[0, 1, 0, 1, 2, 3, 2, 3]],
    )
    spelled_out = PAIRS._replace(content=photos, style=paintings, weight=np.full(8, 1 / 8))

    def compute(tensors):
        network = network_from(toy_model.config, tensors)
        plain = Objective(network, spelled_out, losses, SMOKE.contextual)()
        return objective(network, losses.replace(crossed=2))[1], plain[1]

    crossed, plain = jax.jit(compute)(toy_model.tensors)
    np.testing.assert_allclose([*crossed.values()], [*plain.values()], rtol=1e-3)


@pytest.mark.parametrize("devices", [2, 3, 4])
def test_groups_stay_whole_on_any_mesh(devices):
    changes = {"stages.0.losses.crossed": "2", "stages.0.batch_size": "6"}
    config = load_config("smoke", changes)
    span = next(spans(config.stages))

    def groups(count):
        pairs = Loader(config, count, range(count)).batch(span, 0).pairs
        counted = pairs.weight.reshape(-1, 2).all(1)
        return sorted(x.tobytes() for x in pairs.content.reshape(len(counted), -1)[counted])

    assert groups(devices) == groups(1) and len(groups(1)) == 3


def test_cutouts_put_the_asked_share_of_photos_on_a_plain_ground():
    config = load_config("smoke", {"stages.0.cutouts": "0.5", "stages.0.batch_size": "40"})
    cut = first_batch(config).pairs
    whole = first_batch(load_config("smoke", {"stages.0.batch_size": "40"})).pairs
    changed = (cut.content != whole.content).any(-1)[0, 0]
    assert 12 < changed.any((1, 2)).sum() < 28 and (cut.style == whole.style).all()
    for photo, where in zip(cut.content[0, 0], changed, strict=True):
        if where.mean() > 0.5:
            assert (photo[where] == np.median(photo[where], 0)).all(-1).mean() > 0.8


@pytest.mark.slow
def test_an_ablation_takes_away_its_own_loss_and_bfloat16_changes_little(toy_model):
    names = ("content", "style", "contextual", "identity_pixels")
    ablated = [load_config("smoke", {f"stages.0.losses.{x}": "0"}).stages[0].losses for x in names]

    def compute(tensors):
        network, losses = network_from(toy_model.config, tensors), SMOKE.stages[0].losses
        totals = [objective(network, x)[0] for x in ablated]
        return objective(network, losses), totals, objective(network, losses, "bfloat16")[0]

    (full, terms), totals, half = jax.jit(compute)(toy_model.tensors)
    missing = [3 * terms[name] for name in names[:3]] + [terms["identity"]]
    np.testing.assert_allclose(full - np.array(totals), missing, rtol=1e-3)
    assert half.dtype == np.float32 and half != full and abs(half / full - 1) < 0.05


def test_an_ablation_of_the_model_leaves_out_its_weights():
    config = load_config("smoke", {"model.fusion_levels": "relu4_1", "model.patch_size": "5"})
    shapes = shapes_of(config.model)
    laterals = {name: x for name, x in shapes.items() if "laterals" in name and len(x) > 1}
    assert laterals == {"fusion.laterals.0.kernel": (1, 1, 24, 8)}
    assert shapes["attention.offset_scales"] == (25,)


def test_every_term_has_its_method():
    every = Losses(nearest=1, halo=1, variation=1, mesh=1, distillation=1).weights
    assert len(every) == 8 and all(callable(getattr(Objective, name)) for name in every)


def test_local_contrast_keeps_faint_detail_in_bfloat16():
    # A bright wall, whose detail is a single step of bfloat16 in one channel.
    picture = np.full((1, 32, 32, 3), 0.75, np.float32)
    picture[:, ::3, :, 0] += 2**-8
    contrast = jax.jit(lambda x: _local_contrast(Framed(x), 8))
    assert relative_error(contrast(picture.astype(jnp.bfloat16)), contrast(picture)) < 0.01


def test_muon_knows_its_layers_by_name_and_not_by_shape():
    rng = np.random.default_rng(0)
    names = ("attention.theta.kernel", "decoder.stages.2.up.kernel")
    grads = dict.fromkeys(names, np.float32(rng.normal(size=(1, 1, 24, 4)) * [1, 2, 4, 8]))
    optimizer = make_optimizer(Optimizer("muon", weight_decay=0))
    moves = jax.jit(lambda x: optimizer.update(x, optimizer.init(x), x)[0])(grads)
    strengths = np.linalg.svd(moves[names[0]][0, 0], compute_uv=False)
    assert strengths.max() < 2 * strengths.min()
    np.testing.assert_allclose(moves[names[1]], ADAM_SHARE * np.sign(grads[names[1]]), 1e-3)


@pytest.mark.parametrize("name", ["base", "lean", "tiny"])
def test_adams_layers_are_those_that_touch_colours(name):
    config = load_config(name)
    kernels = {k: x for k, x in shapes_of(config.model).items() if k.endswith(".kernel")}
    named = {k for k in kernels if k.startswith(config.optimizer.adam_layers)}
    assert named == {k for k, shape in kernels.items() if shape[-1] in (3, 12, 24)}


@pytest.mark.slow
def test_the_amplifier_rests_until_its_stage_and_then_learns(tmp_path, monkeypatch):
    saved, save = [], Run.save
    monkeypatch.setattr(Run, "save", lambda x: (saved.append(jax.device_get(x.state)), save(x)))
    stage = SMOKE.stages[0].replace(steps=2, losses=Losses(**NOTHING, variation=1))
    later = stage.replace(steps=3, losses=Losses(**NOTHING | {"identity_pixels": 1}))
    config = SMOKE.replace(
        model=SMOKE.model.replace(decoder_blocks=(0, 0, 0), fusion_levels=("relu4_1",)),
        stages=(stage, later),
        optimizer=Optimizer("muon", weight_decay=1e-4),
    )
    train(config, tmp_path)
    first, last = (x.params for x in saved)
    assert first["amplifier"] == 2 and last["amplifier"] != 2
    assert first["decoder.stages.2.up.kernel"].any()
    assert ["identity" in line for line in metrics(tmp_path)] == 2 * [False] + 3 * [True]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["base", "lean"])
def test_training_and_inference_lower_for_tpu_and_cuda(name):
    data = {"content_dir": SMOKE.content_dir, "style_dir": SMOKE.style_dir}
    config = load_config(name, data | {"runtime.precision": "bfloat16"})
    config = config.replace(stages=config.stages[-1:])
    tensors = abstract_tensors(config.model)
    state, frozen = jax.eval_shape(lambda x: split_state(config, x), tensors)
    step = make_step(config, config.stages[0].losses, Mesh(np.array(jax.devices()[:1]), ("data",)))
    platforms = ("tpu", "cuda")
    text = jax.export.export(step, platforms=platforms)(
        state, frozen, first_batch(config), 1e-4
    ).mlir_module()
    convolutions = [line for line in text.splitlines() if "stablehlo.convolution" in line]
    assert convolutions and all("bf16" in line and "f32" not in line for line in convolutions)

    picture = jax.ShapeDtypeStruct((1, 100, 75, 3), np.float32)
    stylize = jax.jit(lambda tensors, x: network_from(config.model, tensors)(x, x))
    assert (
        jax.export.export(stylize, platforms=platforms)(tensors, picture).out_avals[0].shape
        == picture.shape
    )

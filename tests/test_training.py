import shutil

import jax
import msgspec
import numpy as np
import pytest
from etils import epath
from helpers import PHOTOS, metrics
from jax.sharding import Mesh

from stylemixer_jax import StyleMixerError
from stylemixer_jax.cli import main
from stylemixer_jax.model.arrays import LEVELS
from stylemixer_jax.storage import ASSETS
from stylemixer_jax.training import loop
from stylemixer_jax.training.config import Stage
from stylemixer_jax.training.config_files import load_config
from stylemixer_jax.training.data.batches import Loader
from stylemixer_jax.training.data.crops import CropStream
from stylemixer_jax.training.loop import train
from stylemixer_jax.training.schedule import Span, fit_to_devices, spans
from stylemixer_jax.training.start import starting_model
from stylemixer_jax.training.update.objective import Objective
from stylemixer_jax.training.update.optimizer import split_state
from stylemixer_jax.training.update.step import make_step
from stylemixer_jax.training.update.tutors import abstract_run
from stylemixer_jax.training.workdir import record as workdir
from stylemixer_jax.weights.folder import Description, load_model
from stylemixer_jax.weights.tensors import abstract_tensors, network_from

SMOKE = load_config("smoke")


@pytest.fixture(scope="module", autouse=True)
def one_compilation():
    """Every run here takes the same step, which need not be traced again for each."""
    step = make_step(SMOKE, SMOKE.stages[0].losses, Mesh(np.array(jax.devices()), ("data",)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "make_step", lambda *_: step)
        yield


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    folder = tmp_path_factory.mktemp("begun")
    train(SMOKE, folder, steps=2)
    return folder


@pytest.fixture
def run(begun, tmp_path):
    return shutil.copytree(begun, tmp_path / "run")


def first_batch(config):
    return Loader(config, 1, [0]).batch(next(spans(config.stages)), 0)


def test_a_non_finite_step_is_skipped_and_counted(run, begun, monkeypatch):
    monkeypatch.setattr(Span, "learning_rate", lambda _, step: np.nan if step == 2 else 0.0)
    assert train(SMOKE, run, steps=4).skipped_steps == 1
    np.testing.assert_equal(load_model(run / "model").tensors, load_model(begun / "model").tensors)
    assert "NaN" not in (run / "metrics.jsonl").read_text()


def test_persistent_non_finite_losses_stop_the_run(run, monkeypatch):
    make = Loader.batch

    def poisoned(*arguments):
        batch = make(*arguments)
        return batch._replace(pairs=batch.pairs._replace(weight=batch.pairs.weight * np.inf))

    monkeypatch.setattr(Loader, "batch", poisoned)
    config = SMOKE.replace(runtime=SMOKE.runtime.replace(max_skipped_in_a_row=4))
    with pytest.raises(StyleMixerError, match="4 steps up to step 6 were all non-finite"):
        train(config, run)
    monkeypatch.undo()
    assert train(config, run, steps=6).skipped_steps == 3
    assert np.isfinite(metrics(run)[-1]["loss"])


def test_another_config_is_refused_with_the_fields_that_differ(run):
    other = load_config("smoke", {"model.patch_size": "5", "stages.0.losses.style": "9"})
    message = r"model.patch_size was 3, now 5; stages.0.losses.style was 3.0, now 9.0"
    with pytest.raises(StyleMixerError, match=message):
        train(other, run)
    assert len(metrics(run)) == 2


def test_an_added_stage_cannot_bring_a_critic(run):
    added = SMOKE.stages[0].replace(losses=SMOKE.stages[0].losses.replace(adversarial=1))
    with pytest.raises(StyleMixerError, match="use of a critic was False, now True"):
        train(SMOKE.replace(stages=(*SMOKE.stages, added)), run)


def test_a_teacher_needs_as_many_channels_as_its_student(begun, tmp_path):
    student = SMOKE.model.replace(encoder="slim", channels=32)
    with pytest.raises(StyleMixerError, match="fewer channels than the student"):
        train(SMOKE.replace(model=student, teacher=str(begun / "model")), tmp_path)


def test_a_model_without_checkpoints_is_not_overwritten(run):
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(StyleMixerError, match="would overwrite"):
        train(SMOKE, run)


def test_a_time_limit_saves_and_stops(run):
    assert train(SMOKE, run, minutes=1e-6).step == 3
    assert (run / "checkpoints" / "3").is_dir()


def test_fine_tuning_starts_from_the_model_and_leaves_its_encoder(begun, tmp_path):
    config = SMOKE.replace(init_from=str(begun / "model"), model=load_config("base").model, seed=1)
    train(config, tmp_path, steps=1)
    train(config, tmp_path, steps=2)
    before, after = (load_model(x / "model").tensors for x in (begun, tmp_path))
    moved = {name: np.abs(after[name] - x).max() for name, x in before.items()}
    assert all(moved[name] == 0 for name in moved if name.startswith("encoder"))
    # Adam moves a weight by about the learning rate at most.
    assert 0 < max(moved.values()) < 2.1 * config.stages[0].learning_rate


@pytest.mark.slow
def test_a_student_learns_its_encoder_and_keeps_its_teacher(begun, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "make_step", make_step)
    teacher = shutil.copytree(begun / "model", tmp_path / "teacher")
    losses = SMOKE.stages[0].losses.replace(
        content=0, style=0, contextual=0, identity_pixels=0, distillation=1
    )
    config = SMOKE.replace(
        model=SMOKE.model.replace(encoder="slim", style_stride=2, decoder_blocks=(0, 0, 0)),
        teacher=str(teacher),
        stages=(SMOKE.stages[0].replace(losses=losses),),
    )
    train(config, tmp_path / "run", steps=1)
    before = load_model(tmp_path / "run" / "model").tensors
    shutil.rmtree(teacher)
    train(config, tmp_path / "run", steps=12)
    after = load_model(tmp_path / "run" / "model").tensors
    assert (after["encoder.blocks.2.0.kernel"] != before["encoder.blocks.2.0.kernel"]).any()
    errors = [line["distillation"] for line in metrics(tmp_path / "run")]
    assert np.mean(errors[-3:]) < 0.7 * errors[0]


def test_bad_files_are_named_counted_and_replaced(tmp_path, caplog):
    folder = shutil.copytree(PHOTOS, tmp_path / "photos")
    (folder / "cut.webp").write_bytes((folder / "macaw.webp").read_bytes()[:3000])
    config = SMOKE.replace(content_dir=str(folder))
    progress = train(config, tmp_path / "run", steps=5)
    # Twenty draws go through the five files four times.
    assert progress.bad_photos >= 4 and progress.bad_paintings == progress.skipped_steps == 0
    assert "cut.webp" in caplog.text

    for index in range(40):
        (folder / f"{index}.jpg").write_text("<html>")
    with pytest.raises(StyleMixerError, match="photos: most of the files"):
        train(config, tmp_path / "worse")


def test_on_a_bucket_the_newer_run_takes_over_and_logs_are_copied(run, monkeypatch):
    monkeypatch.setattr(workdir, "is_remote", lambda _: True)
    with workdir.claimed(epath.Path(run)) as check:
        check()
        train(SMOKE, run, steps=3)
        with pytest.raises(StyleMixerError, match="taken over"):
            check()
    assert [line["step"] for line in metrics(run)] == [1, 2, 3]


@pytest.mark.parametrize(("scaling", "power"), [("mean", 1), ("rms", 2)])
def test_the_encoder_is_scaled_to_one_on_photos(scaling, power):
    config = SMOKE.replace(model=SMOKE.model.replace(encoder_scaling=scaling))
    photos = Loader(config, 1, [0]).photos
    network = network_from(config.model, starting_model(config, photos).tensors)
    stream = CropStream(photos, seed=9, mirror=False, recolor=False)
    crops = np.stack([stream.crop(i, config.stages[0])[0] for i in range(40)])
    features = jax.jit(lambda n, x: n.encoder(x / 255))(network, crops)
    for level in LEVELS:
        sizes = np.mean(np.asarray(features[level]) ** power, (0, 1, 2))
        assert np.percentile(sizes, 75) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("name", ["lean", "tiny"])
def test_a_packaged_model_has_its_configs_architecture(name):
    stored = msgspec.json.decode((ASSETS / name / "model.json").read_bytes(), type=Description)
    assert stored.architecture == load_config(name).model


def test_the_papers_batch_is_fitted_to_eight_devices():
    stage = fit_to_devices(load_config("base").stages[0], 8)
    assert (stage.batch_size, stage.steps) == (8, 60_000)
    assert stage.learning_rate == pytest.approx(1e-4 * (8 / 6) ** 0.5)
    assert fit_to_devices(Stage(), 2) == Stage()


def test_more_steps_stretch_the_last_stages_decay():
    stages = (Stage(steps=10), Stage(steps=10, batch_size=2, learning_rate=1, final_rate_share=0))
    assert list(spans(stages))[-1].learning_rate(15) == 0.5
    _, last = spans(stages, 50)
    assert (last.steps, last.learning_rate(30), last.pairs(11)) == (
        range(10, 50),
        0.5,
        range(62, 64),
    )
    assert [span.steps for span in spans(stages, 4)] == [range(4)]


def test_hosts_read_their_own_shares_of_the_same_batch():
    span = next(spans(SMOKE.stages))
    whole = Loader(SMOKE, 1, [0]).batch(span, 7).pairs.content[0, 0]
    for host in range(2):
        share = Loader(SMOKE, 2, [host]).batch(span, 7).pairs.content[0, 0]
        np.testing.assert_array_equal(share, whole[host::2])
    assert (Loader(SMOKE, 1, [0]).batch(span, 8).pairs.content[0, 0] != whole).any()


def test_a_cpu_takes_the_papers_batch_a_pair_at_a_time():
    config = load_config("base", {"content_dir": str(PHOTOS), "style_dir": str(PHOTOS)})
    whole = config.replace(runtime=config.runtime.replace(accumulation=1))
    parts, at_once = (first_batch(x).pairs.content[0] for x in (config, whole))
    np.testing.assert_array_equal(parts, at_once.swapaxes(0, 1))


@pytest.mark.parametrize(
    ("override", "terms"),
    [
        ({"model.fusion_levels": "relu4_1", "model.amplifier": "false"}, 4),
        ({"model.patch_size": "1", "stages.0.losses.contextual": "0"}, 3),
        ({"stages.0.losses.identity_pixels": "0", "stages.0.losses.content": "0"}, 2),
    ],
)
def test_ablations_are_config_fields(override, terms):
    config = load_config("smoke", override)

    def loss(tensors, pairs):
        network = network_from(config.model, tensors)
        return Objective(network, pairs, config.stages[0].losses, config.contextual)()

    pairs = jax.tree.map(lambda x: x[0, 0], first_batch(config).pairs)
    assert len(jax.eval_shape(loss, abstract_tensors(config.model), pairs)[1]) == terms


def test_bfloat16_gives_nearly_the_same_float32_losses(begun):
    network = network_from(SMOKE.model, load_model(begun / "model").tensors)
    pairs = jax.tree.map(lambda x: x[0, 0], first_batch(SMOKE).pairs)
    loss = jax.jit(lambda *x: Objective(*x)(), static_argnums=(2, 3, 4))
    full, half = (
        loss(network, pairs, SMOKE.stages[0].losses, SMOKE.contextual, dtype)[0]
        for dtype in ("float32", "bfloat16")
    )
    assert half.dtype == np.float32 and half != full and abs(half / full - 1) < 0.05


@pytest.mark.parametrize("name", ["base", "lean"])
def test_training_and_inference_lower_for_tpu_and_cuda(name):
    data = {"content_dir": SMOKE.content_dir, "style_dir": SMOKE.style_dir}
    config = load_config(name, data | {"runtime.precision": "bfloat16"})
    config = config.replace(stages=config.stages[-1:])
    tensors = abstract_run(config)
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


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config", "base"], "cocodataset.org"),
        (["--config", "nothing"], "base, finetune, lean, smoke, tiny"),
        (["--config", "smoke", "--config.model.patchsize=3"], "--config.model.patchsize: no such"),
        (["--config", "smoke", "--config.model.patch_size=4"], "patch_size must be odd"),
        (["--config", "smoke", "--config.stages.0.steps", "x"], "config.stages[0].steps"),
        (["--config", "smoke", "--steps", "0"], "--steps"),
        (["--config", "smoke", "--process_id", "0"], "go together"),
    ],
)
def test_a_bad_command_gets_one_line(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())

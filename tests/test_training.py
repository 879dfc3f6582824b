import functools
import shutil
import sys
from types import SimpleNamespace

import jax
import msgspec
import numpy as np
import pytest
from etils import epath
from helpers import PAINTINGS, PHOTOS, difference, metrics
from jax.sharding import Mesh
from PIL import Image
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from stylemixer_jax import StyleMixerError
from stylemixer_jax.cli import main
from stylemixer_jax.cli import train as train_command
from stylemixer_jax.media.reading import decode
from stylemixer_jax.model.arrays import LEVELS
from stylemixer_jax.storage import ASSETS
from stylemixer_jax.training import loop, stopping
from stylemixer_jax.training.config import Stage
from stylemixer_jax.training.config_files import load_config
from stylemixer_jax.training.data import crops
from stylemixer_jax.training.data.batches import Loader
from stylemixer_jax.training.data.crops import CropStream
from stylemixer_jax.training.loop import train
from stylemixer_jax.training.run import Run
from stylemixer_jax.training.schedule import Span, fit_to_devices, spans
from stylemixer_jax.training.start import starting_model
from stylemixer_jax.training.update.step import make_step
from stylemixer_jax.training.workdir import claim, reports, samples
from stylemixer_jax.weights.folder import Description, load_model
from stylemixer_jax.weights.tensors import network_from

SMOKE = load_config("smoke")


@functools.cache
def thumbnail(path):
    return decode(path, path.name).resize((96, 64))


@pytest.fixture(scope="module", autouse=True)
def one_compilation(unoptimized):
    """Every run here takes the same step, which need not be traced again for each.

    Nor need the same few pictures be decoded again for every crop.
    """
    step = make_step(SMOKE, SMOKE.stages[0].losses, Mesh(np.array(jax.devices()), ("data",)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "make_step", lambda *_: step)
        patch.setattr(crops, "decode", lambda path, *_: thumbnail(path))
        yield step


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


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("minutes", "steps"), [(1.8, range(8, 20)), (2.5, [20]), (3.3, range(25, 40))]
)
def test_a_run_is_over_by_its_time_limit(tmp_path, one_compilation, monkeypatch, minutes, steps):
    """On a made-up clock, where compiling takes 40 s for a step and 30 s for a sheet."""
    clock = SimpleNamespace(now=0)

    def slowed(function, first, later):
        durations = iter([first])

        def call(*arguments):
            clock.now += next(durations, later)
            return function(*arguments)

        return call

    monkeypatch.setattr(stopping, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(loop, "make_step", lambda *_: slowed(one_compilation, 40, 2))
    monkeypatch.setattr(loop, "Samples", slowed(samples.Samples, 30, 30))
    monkeypatch.setattr(samples.Samples, "write", slowed(samples.Samples.write, 5, 5))
    monkeypatch.setattr(Run, "save", slowed(lambda _: None, 8, 8))
    config = SMOKE.replace(
        stages=2 * (SMOKE.stages[0].replace(steps=20),),
        runtime=SMOKE.runtime.replace(checkpoint_every=20),
    )
    assert train(config, tmp_path, minutes=minutes).step in steps
    assert clock.now <= 60 * minutes


def test_a_run_crosses_into_its_next_stage(tmp_path):
    first = SMOKE.stages[0].replace(steps=2)
    second = first.replace(learning_rate=0.001, final_rate_share=0)
    assert train(SMOKE.replace(stages=(first, second)), tmp_path).pairs == 16
    rates = [line["learning_rate"] for line in metrics(tmp_path)]
    assert rates == pytest.approx([0.003, 0.003, 0.001, 0.0005])
    assert {x.name for x in (tmp_path / "checkpoints").iterdir()} == {"2", "4"}


def test_moved_pictures_resume_and_other_pictures_are_refused(run, tmp_path, caplog):
    moved = shutil.copytree(PAINTINGS, tmp_path / "moved")
    config = SMOKE.replace(style_dir=str(moved))
    with caplog.at_level("INFO", "stylemixer_jax"):
        assert train(config, run, steps=2).step == 2
    assert "Nothing to train" in caplog.text and "Finished" not in caplog.text
    shutil.copy(PHOTOS / "macaw.webp", moved / "the_harvest.jpg")
    with pytest.raises(StyleMixerError, match=r"other pictures than those in .*moved"):
        train(config, run, steps=2)


def test_the_first_steps_are_logged_at_once_and_a_pipe_gets_no_bar(run, caplog, capsys):
    config = SMOKE.replace(runtime=SMOKE.runtime.replace(log_every=50, checkpoint_every=50))
    with caplog.at_level("INFO", "stylemixer_jax"):
        train(config, run, steps=8)
    assert [line["step"] for line in metrics(run)] == [1, 2, 3, 4, 6, 8]
    assert "Step 3 of 8: loss" in caplog.text and "\r" not in capsys.readouterr().err


def test_tensorboard_gets_the_losses_and_the_sheet(begun):
    (file,) = (begun / "tensorboard").iterdir()
    data, found = file.read_bytes(), {}
    while data:  # A record is its length, a checksum, an event and another checksum.
        end = 12 + int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12:end]), data[end + 4 :]
        found |= {(x.tag, event.step): x for x in event.summary.value}
    assert found["loss", 2].simple_value == pytest.approx(metrics(begun)[1]["loss"])
    assert found["samples", 2].image.width == Image.open(begun / "samples" / "0000002.jpg").width


def test_a_full_disk_under_tensorboard_ends_the_run_after_its_checkpoint(run, monkeypatch):
    write = RecordWriter.write

    def nearly_full(self, data):
        if len(data) > 1000:
            raise OSError("No space left on device")
        write(self, data)

    monkeypatch.setattr(RecordWriter, "write", nearly_full)
    with pytest.raises(OSError, match="No space"):
        train(SMOKE, run)
    assert (run / "checkpoints" / "5").is_dir()


def test_fine_tuning_shows_the_users_own_pictures_before_and_after(begun, tmp_path):
    colors = {"content_dir": (200, 40, 40), "style_dir": (40, 40, 200)}
    for name, color in colors.items():
        (tmp_path / name).mkdir()
        Image.new("RGB", (80, 64), color).save(tmp_path / name / "own.png")
    start = shutil.copytree(begun / "model", tmp_path / "start")
    config = SMOKE.replace(init_from=str(start), **{x: str(tmp_path / x) for x in colors})
    train(config, tmp_path / "run", steps=1)
    shutil.rmtree(start)
    train(config, tmp_path / "run", steps=4)

    def first_row(step):
        sheet = np.asarray(Image.open(tmp_path / "run" / "samples" / f"{step:07d}.jpg"))
        return [sheet[46:78, left : left + 32] for left in range(24, sheet.shape[1], 72)]

    (*_, untrained), (photo, painting, before, after) = first_row(0), first_row(4)
    assert difference([photo[0, 0], painting[0, 0]], list(colors.values())) < 3
    assert difference(before, untrained) < 1 and difference(after, untrained) > 3


def test_the_fine_tuning_config_continues_the_packaged_model_gently():
    config, lean = load_config("finetune"), load_config("lean")
    (stage,) = config.stages
    assert (config.init_from, config.model) == ("lean", lean.model)
    assert stage.losses.style and not config.augment
    assert stage.learning_rate <= lean.stages[-1].learning_rate


def test_distillation_needs_a_student(run):
    added = SMOKE.stages[0].replace(losses=SMOKE.stages[0].losses.replace(distillation=1))
    with pytest.raises(StyleMixerError, match="for a model with the slim encoder"):
        train(SMOKE.replace(stages=(*SMOKE.stages, added)), run)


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
    for module in (claim, reports):
        monkeypatch.setattr(module, "is_remote", lambda _: True)
    with claim.claimed(epath.Path(run)) as check:
        check()
        train(SMOKE, run, steps=3)
        with pytest.raises(StyleMixerError, match="taken over"):
            check()
    assert [line["step"] for line in metrics(run)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("scaling", "power"), [pytest.param("mean", 1, marks=pytest.mark.slow), ("rms", 2)]
)
def test_the_encoder_is_scaled_to_one_on_photos(scaling, power):
    config = SMOKE.replace(model=SMOKE.model.replace(encoder_scaling=scaling))
    photos = Loader(config, 1, [0]).photos
    network = network_from(config.model, starting_model(config, photos).tensors)
    stream = CropStream(photos, seed=9)
    crops = np.stack([stream.crop(i, config.stages[0])[0] for i in range(40)])
    features = jax.jit(lambda n, x: n.encoder(x / 255))(network, crops)
    for level in LEVELS:
        sizes = np.mean(np.asarray(features[level]) ** power, (0, 1, 2))
        assert np.percentile(sizes, 75) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("name", ["lean", "tiny"])
def test_a_packaged_model_has_its_configs_architecture(name):
    stored = msgspec.json.decode((ASSETS / name / "model.json").read_bytes(), type=Description)
    assert stored.architecture == load_config(name).model.replace(spare_faces=True)


def test_the_command_hides_only_what_a_failed_save_leaves_behind(monkeypatch, capsys):
    class Faulty(str):
        def __del__(self):
            raise RuntimeError(self[:])

    monkeypatch.setattr(sys, "unraisablehook", train_command._unless_abandoned)
    for message in ("Event loop is closed", "Something else"):
        Faulty(message)
    shown = capsys.readouterr().err
    assert "Something else" in shown and "Event loop" not in shown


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

import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import ROOT, difference, finish, start
from PIL import Image

from stylemixer_jax.batch.outputs import Outputs
from stylemixer_jax.cli import main


@pytest.fixture
def infer(toy_folder, photo, paintings, tmp_path, monkeypatch):
    """Runs `infer` in a folder that holds photo.png, a.png and b.png."""
    monkeypatch.chdir(tmp_path)
    for name, picture in zip(("photo", "a", "b"), (photo, *paintings), strict=False):
        picture.save(f"{name}.png")
    return lambda *flags: main(["infer", "--model", str(toy_folder), "--style_size", "0", *flags])


def files(folder):
    return sorted(str(x.relative_to(folder)) for x in Path(folder).rglob("*") if x.is_file())


def test_the_command_equals_the_api(infer, toy, photo, styles):
    flags = "--alpha 0.8 --c 3 --output new/out.png --assignment map.png --explain sheet.jpg"
    assert infer("--content", "photo.png", "--style", "a.png,b.png", *flags.split()) == 0
    expected = toy.stylize(photo, styles[:2], alpha=0.8, clusters=3)
    assert difference(Image.open("new/out.png"), expected.image) == 0
    assert Image.open("map.png").mode == "P" and Path("sheet.jpg").exists()
    np.testing.assert_array_equal(Image.open("map.png"), expected.assignment)

    flags = "--style a.png b.png --mask map.png --output again.png --assignment again_map.png"
    assert infer("--content", "photo.png", *flags.split()) == 0
    np.testing.assert_array_equal(Image.open("again_map.png"), expected.assignment)


def test_masks_and_strengths_reach_their_own_paintings(infer, toy, photo, styles, caplog):
    left = np.tile(np.arange(96) < 48, (64, 1))
    Image.fromarray(left).save("left.png")
    Image.fromarray(~left).save("right.png")
    flags = "--each --alpha 1 0.4 --style_mask right.png none --keep left.png"
    assert infer("--content", "photo.png", "--style", "a.png", "b.png", *flags.split()) == 0
    first = toy.stylize(photo, styles[0], keep=left, style_mask=~left)
    second = toy.stylize(photo, styles[1], keep=left, alpha=0.4)
    for name, expected in (("a", first), ("b", second)):
        assert difference(Image.open(f"outputs/photo_stylized_{name}.png"), expected.image) == 0

    flags = "--style a.png b.png a.png --mask left.png none right.png"
    assert infer("--content", "photo.png", *flags.split()) == 0
    assert caplog.messages == ["photo.png: no part took b.png"]


def test_pins_name_their_paintings(infer, monkeypatch):
    def column(outliner, x, y, reading):
        return Image.fromarray(np.abs(np.arange(96)[None] - x) < 12).resize(outliner.size)

    monkeypatch.setattr("stylemixer_jax.pipeline.stages.outline.Outliner.outline", column)
    flags = "--content photo.png --style a.png b.png --pin 15,9=./b.png 45,9=a --pin 80,9=photo"
    assert infer(*flags.split(), "--assignment", "map.png") == 0
    assert np.asarray(Image.open("map.png"))[9, [15, 45, 80]].tolist() == [1, 0, 255]
    assert infer(*flags.split(), "--each") == 0
    assert files("outputs") == [f"photo_stylized_{x}.png" for x in ("a", "a_b", "b")]


def test_default_names_never_collide(infer, photo):
    photo.save("photo.jpg")
    Path("b.png").rename("b,1.png")
    assert infer("--content", "photo.png", "photo.jpg", "--style", "a.png,b,1.png", "--each") == 0
    assert infer("--content", "photo.png", "--style", "a.png", "--save_ext", "png") == 0
    names = ["a-2.jpg", "a-3.png", "a.jpg", "b,1-2.jpg", "b,1.jpg"]
    assert files("outputs") == [f"photo_stylized_{name}" for name in names]


def test_one_bad_picture_spoils_only_its_own_result(infer, photo, capsys):
    Path("in/sub").mkdir(parents=True)
    photo.save("in/one.jpg")
    clear = photo.convert("RGBA")
    clear.putalpha(128)
    clear.save("in/sub/two.png")
    Path("in/bad.jpg").write_text("<html>")
    Path("in/notes.txt").write_text("notes")
    assert infer("--content_dir", "in", "--style", "a.png", "--output", "in/out") == 1
    assert "bad.jpg: not a picture" in capsys.readouterr().err
    assert files("in/out") == ["one_stylized_a.jpg", "sub/two_stylized_a.png"]
    infer("--content_dir", "in", "--style", "a.png", "--output", "in/out")
    assert len(files("in/out")) == 4


def test_runs_that_planned_on_the_same_name_write_different_files(tmp_path):
    first, second, third = (Outputs([]).fresh(tmp_path, "result", "") for _ in range(3))
    with first.reserved(".jpg") as one, second.reserved(".jpg") as two:
        one.write_text("1")
        two.write_text("2")
    with third.reserved(".jpg") as three:
        three.write_text("3")
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert written == {"result.jpg": "1", "result-2.jpg": "2", "result-3.jpg": "3"}


def test_results_beside_their_photos_are_not_repainted(infer, photo, caplog):
    Path("in/sub").mkdir(parents=True)
    for name in ("one.png", "sub/two.png", "my_stylized_cat.png"):
        photo.save(f"in/{name}")
    for name in ("clip.MOV", "raw.dng", ".DS_Store"):
        Path("in", name).touch()
    for run in (1, 2, 3):
        flags = "--content_dir in --style a.png --output in/ --assignment in/map.png"
        assert infer(*flags.split()) == 0
        assert len(files("in")) == 6 + 6 * run
    assert "in: left out as not pictures: clip.MOV, raw.dng; a video is" in caplog.text


def test_homes_and_patterns_are_expanded_where_the_shell_does_not(infer, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("b.png").rename("[b].png")
    assert infer("--content", "ph*.png", "--style", "~/a.png,~/[b].png", "--output=~/o") == 0
    assert files("o") == ["photo_stylized_a_[b].jpg"] and not Path("~").exists()


def test_a_pipe_gets_no_progress_bar(infer, capsys):
    assert infer("--content", "photo.png", "b.png", "--style", "a.png") == 0
    out, err = capsys.readouterr()
    assert [line.split()[0] for line in out.splitlines()] == ["Saved", "Saved"] and not err


def test_an_animation_stays_one_unless_the_format_cannot(infer, toy, photo, styles, caplog):
    pytest.importorskip("cv2")
    photo.save("in.webp", save_all=True, append_images=[photo.rotate(180)], lossless=True)
    assert infer("--content", "in.webp", "--style", "a.png") == 0
    with Image.open("outputs/in_stylized_a.webp") as result:
        result.seek(1)
        expected = toy.stylize(photo.rotate(180), styles[0]).image
        assert difference(result, expected) < difference(result, photo.rotate(180)) / 2
    assert infer("--content", "in.webp", "--style", "a.png", "--output", "out.jpg") == 0
    assert "left out all but the first of its 2 pictures" in caplog.text


@pytest.mark.parametrize("name", ["out.heic", "out.webp"])
def test_a_result_too_wide_for_its_format_is_refused_before_the_work(
    infer, name, monkeypatch, capsys
):
    monkeypatch.setattr("stylemixer_jax.StyleMixer.stylize", pytest.fail)
    Image.new("RGB", (16400, 40)).save("wide.png")
    assert infer("--content", "wide.png", "--style", "a.png", "--output", name) == 1
    assert "16400×40 is too large" in capsys.readouterr().err


def test_a_folder_is_spread_over_two_devices(infer, toy_folder, toy, photo, styles):
    pictures = [photo, photo.rotate(180), photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)]
    Path("in").mkdir()
    for index, picture in enumerate(pictures):
        picture.save(f"in/{index}.png")
    flags = ("--content_dir", "in", "--style", "a.png", "--style_size", 0, "--save_ext", ".png")
    log = finish(
        start("infer", "--model", toy_folder, *flags, devices=2, env={"JAX_LOG_COMPILES": "1"})
    )
    assert log.count("Finished XLA compilation of jit(_decode)") == 2
    for index, picture in enumerate(pictures):
        written = Image.open(f"outputs/{index}_stylized_a.png")
        assert difference(written, toy.stylize(picture, styles[0]).image) < 0.01


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output photo.png", "photo.png: this is an input"),
        ("--output link.png", "link.png: this is an input"),
        ("--assignment a.png", "a.png: this is an input"),
        ("--output x.png --explain x.png", "two different outputs"),
        ("--output a.png/x.png", "cannot write here"),
        ("--output x.doc", "cannot be a .doc"),
        ("--assignment x.jpg", "must be a .png"),
        ("--style b.png --each --output x.png", "name a folder"),
        ("--style absent.jpg", "absent.jpg: No such file"),
        ("--mask absent.png", "absent.png: No such file"),
        ("--model absent", "absent: neither a folder"),
        ("--keep b.png --output b.png", "b.png: this is an input"),
        ("--style_mask none none", "2 given for 1"),
        ("--each --alpha 1 1", "2 given for 1"),
        ("--pin 3=a.png", "write it like"),
        ("--pin 3,4=b.png", "name one of the paintings"),
        ("--pin 300,4=photo", "outside"),
        ("--alpha 2", "alpha"),
        ("--alpha much", "--alpha"),
        ("--fusion blend --style_interpolation_weights 1,2", "2 given for 1"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(infer, capsys, flags, message):
    Path("link.png").symlink_to("photo.png")
    before = {name: Path(name).read_bytes() for name in files(".")}
    assert infer("--content", "photo.png", "--style", "a.png", *flags.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {name: Path(name).read_bytes() for name in files(".")} == before


def test_inference_imports_no_training():
    code = "import json, sys, stylemixer_jax.cli.infer; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))
    unwanted = ("stylemixer_jax.training", "grain", "orbax", "tensorflow", "torch", "av", "cv2")
    assert not [name for name in modules if name in unwanted]


def test_without_arguments_the_fast_picture_is_saved_before_the_fine_one(
    toy, tmp_path, monkeypatch
):
    def stylize(self, photo, style, quality, **_):
        saved.append((quality, len(files("outputs"))))
        return mock.Mock(unused=[], save=photo.canvas.save)

    saved = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stylemixer_jax.cli.infer.StyleMixer.from_pretrained", lambda *_: toy)
    monkeypatch.setattr("stylemixer_jax.cli.infer.StyleMixer.stylize", stylize)
    assert main(["infer"]) == 0
    assert saved == [("fast", 0), ("fine", 1)] and len(files("outputs")) == 2

import itertools
import signal
import time
from fractions import Fraction

import numpy as np
import pytest
from helpers import PHOTOS, difference, finish, small, start
from PIL import Image, ImageChops, ImageOps

from stylemixer_jax import StyleMixerError
from stylemixer_jax.batch.inputs import VIDEO_INPUTS
from stylemixer_jax.cli import main
from stylemixer_jax.media.writing import on_white

av = pytest.importorskip("av")

from stylemixer_jax.media.video import transform_video  # noqa: E402

TIMES = [0, 40, 80, 200, 240, 400]
SPEED = 3


def write_clip(path, pictures, times=TIMES, codec="png", turn=(0,), tracks=(("aac", "mono"),)):
    """Track n holds a tone of 440·n Hz, for half a second."""
    with av.open(path, "w") as clip:
        video = clip.add_stream(codec, 25, width=pictures[0].width, height=pictures[0].height)
        if codec == "png":
            video.codec_context.pix_fmt = "rgba"
            video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.set_display_rotation(*turn)
        sounds = [clip.add_stream(name, 48000, layout=layout) for name, layout in tracks]
        for picture, due in zip(itertools.cycle(pictures), times):
            frame = av.VideoFrame.from_ndarray(np.asarray(picture.convert("RGBA")), "rgba")
            frame.pts, frame.time_base = due, Fraction(1, 1000)
            clip.mux(video.encode(frame))
        clip.mux(video.encode(None))
        for number, sound in enumerate(sounds, start=1):
            tone = np.float32(np.sin(np.arange(24000) * 2 * np.pi * 440 * number / 48000)) / 2
            layout = sound.codec_context.layout
            samples = np.tile(tone, (layout.nb_channels, 1))
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout.name)
            frame.sample_rate, frame.pts = 48000, 0
            clip.mux([*sound.encode(frame), *sound.encode(None)])


def copied(source, name="out.mp4"):
    transform_video(source, source.with_name(name), lambda frames: frames)
    with av.open(source.with_name(name)) as clip:
        return list(clip.decode(video=0))


@pytest.mark.parametrize(
    ("name", "size", "tracks", "codecs"),
    [
        ("out.mp4", (96, 64), [("aac", "mono"), ("ac3", "5.1(side)")], ["h264", "aac", "aac"]),
        ("out.mp4", (95, 63), [("pcm_s16le", "stereo")], ["vp9", "aac"]),
        ("out.webm", (96, 64), [("aac", "5.1"), ("aac", "mono")], ["vp9", "opus", "opus"]),
    ],
)
def test_size_timing_and_every_sound_are_kept(photo, tmp_path, name, size, tracks, codecs):
    write_clip(tmp_path / "in.mov", [photo.resize(size)], tracks=tracks)
    frames = copied(tmp_path / "in.mov", name)
    assert [1000 * (x.time - frames[0].time) for x in frames] == pytest.approx(TIMES, abs=1)
    assert frames[0].format.name == "yuv420p"
    assert difference(frames[-1].to_image(), photo.resize(size)) < 5
    for index, (_, layout) in enumerate(tracks):
        with av.open(tmp_path / name) as clip:
            assert [stream.codec_context.name for stream in clip.streams] == codecs
            sound = np.hstack([x.to_ndarray() for x in clip.decode(audio=index)])
        channels, length = sound.shape
        assert channels == av.AudioLayout(layout).nb_channels
        assert length / 48000 == pytest.approx(0.5, abs=0.06)
        pitch = np.abs(np.fft.rfft(sound[-1])).argmax() * 48000 / length
        assert pitch == pytest.approx(440 * (index + 1), abs=4)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_clip_is_turned_and_mirrored_as_it_is_shown(photo, tmp_path, degrees, is_mirrored):
    stored = (ImageOps.mirror(photo) if is_mirrored else photo).rotate(-degrees, expand=True)
    write_clip(tmp_path / "in.mov", [stored], [0], turn=(degrees, is_mirrored), tracks=())
    (frame,) = copied(tmp_path / "in.mov")
    assert frame.rotation == 0 and difference(frame.to_image(), photo) < 6


@pytest.mark.parametrize(("suffix", "copies"), [(".avi", 1), (".m2ts", 1), (".ts", 2), (".flv", 1)])
def test_reordered_frames_come_out_in_order_from_any_container(photo, tmp_path, suffix, copies):
    pictures = [ImageChops.offset(photo, 2 * index, 0) for index in range(12)]
    source = tmp_path / f"in{suffix}"
    write_clip(source, pictures, range(0, 480, 40), "libx264", tracks=())
    source.write_bytes(copies * source.read_bytes())
    with av.open(source) as clip:
        assert av.video.frame.PictureType.B in [x.pict_type for x in clip.decode(video=0)]
    frames = copied(source)
    assert suffix in VIDEO_INPUTS
    assert [x.time for x in frames] == pytest.approx(np.arange(12 * copies) / 25, abs=0.002)
    for frame, picture in zip(frames, copies * pictures, strict=True):
        assert difference(frame.to_image(), picture) < 8


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".flv"])
def test_a_truncated_file_is_refused_before_any_painting(photo, tmp_path, suffix):
    source, pictures = tmp_path / f"in{suffix}", [photo, photo.rotate(180)]
    codec = "flv" if suffix == ".flv" else "mpeg4"
    write_clip(source, pictures, range(0, 1200, 40), codec, tracks=())
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 2 // 3])
    with pytest.raises(StyleMixerError, match=r"truncated, at 0\.\d of 1\.2 s"):
        transform_video(source, tmp_path / "out.mp4", pytest.fail)


def test_webm_keeps_transparency_and_mp4_says_that_it_cannot(photo, tmp_path, caplog):
    cut_out = Image.new("RGBA", photo.size)
    cut_out.paste(photo.crop((0, 0, 48, 64)))
    write_clip(tmp_path / "in.mov", [cut_out], [0, 40], tracks=())
    copied(tmp_path / "in.mov", "clear.webm")
    assert not caplog.text
    assert difference(copied(tmp_path / "clear.webm")[-1].to_image(), on_white(cut_out)) < 4
    assert "saved on white" in caplog.text


def test_a_track_that_cannot_be_kept_is_named(photo, tmp_path, caplog):
    write_clip(tmp_path / "in.mov", [photo], tracks=[("pcm_s16le", "hexadecagonal")])
    assert len(copied(tmp_path / "in.mov")) == len(TIMES)
    assert "left out audio track 1" in caplog.text


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "page.mp4").write_text("<html>")
    with pytest.raises(StyleMixerError, match=r"page\.mp4: cannot be converted"):
        transform_video(tmp_path / "page.mp4", tmp_path / "out.mp4", lambda frames: frames)
    assert len(list(tmp_path.iterdir())) == 1


def test_the_command_paints_a_video_after_a_missing_one(
    toy_folder, toy, photo, paintings, styles, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_clip("in.mov", [photo])
    paintings[0].save("a.png")
    flags = "--content missing.mp4 in.mov --style a.png --output . --style_size 0"
    assert main(["infer", *flags.split(), "--model", str(toy_folder)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "missing.mp4" in line and "No such file" in line
    with av.open(tmp_path / "in_stylized_a.mp4") as clip:
        last = list(clip.decode(video=0))[-1].to_image()
    assert difference(last, toy.stylize(photo, styles[0]).image) < difference(last, photo) / 3


def test_a_terminated_run_leaves_nothing_and_a_read_only_cache_is_silent(
    toy_folder, photo, tmp_path
):
    write_clip(tmp_path / "in.mov", [photo], range(0, 20_000, 40), "mpeg4", tracks=())
    photo.save(tmp_path / "a.png")
    flags = ("--content", "in.mov", "--style", "a.png", "--style_size", 0)
    unwritable = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "a.png" / "cache")}
    process = start("infer", "--model", toy_folder, *flags, cwd=tmp_path, env=unwritable)
    while process.poll() is None and not list(tmp_path.glob("outputs/.*.mp4")):
        time.sleep(0.02)
    process.terminate()
    assert finish(process, 128 + signal.SIGTERM) == ""
    assert not list((tmp_path / "outputs").iterdir())


def test_a_pan_holds_steady_and_a_cut_starts_afresh(toy, styles):
    scene = small(PHOTOS / "neuschwanstein.webp", (150, 100))
    pan = [scene.crop((SPEED * i, 20, SPEED * i + 96, 84)) for i in range(8)]
    cut = small(PHOTOS / "macaw.webp", (96, 64))
    *steady, after = toy.stylize_frames([*pan, cut], styles[:2])
    independent = [toy.stylize(frame, styles[:2]) for frame in pan]

    def change(arrays):
        arrays = np.array(arrays, float)
        return np.abs(arrays[1:, :, :-SPEED] - arrays[:-1, :, SPEED:]).mean()

    assert change([x.assignment for x in steady]) < 0.01
    assert change([x.image for x in steady]) < change([x.image for x in independent]) / 2
    assert after.image == toy.stylize(cut, styles[:2]).image

from fractions import Fraction

import numpy as np
import pytest
from helpers import PHOTOS, difference, small

from stylemixer_jax import StyleMixerError
from stylemixer_jax.cli import main

av = pytest.importorskip("av")

from stylemixer_jax.media.video import transform_video  # noqa: E402

TIMES = [0, 40, 80, 200, 240, 400]
SPEED = 3


def write_clip(path, picture, rotation=0, audio="aac"):
    with av.open(path, "w") as clip:
        video = clip.add_stream("png", 25, width=picture.width, height=picture.height)
        video.codec_context.pix_fmt = "rgb24"
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.set_display_rotation(rotation)
        sound = clip.add_stream(audio, 44100, layout="mono")
        for time in TIMES:
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            clip.mux(video.encode(frame))
        tone = np.float32(np.sin(np.arange(22050) * 2 * np.pi * 440 / 44100))[None] / 2
        samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
        samples.sample_rate, samples.pts = 44100, 0
        clip.mux([*video.encode(None), *sound.encode(samples), *sound.encode(None)])


@pytest.mark.parametrize(
    ("name", "size", "rotation", "audio", "codecs"),
    [
        ("out.mp4", (96, 64), 0, "aac", ["h264", "aac"]),
        ("out.mp4", (95, 63), 90, "pcm_s16le", ["vp9", "aac"]),
        ("out.webm", (96, 64), -90, "aac", ["vp9", "opus"]),
    ],
)
def test_size_rotation_timing_and_sound_are_kept(
    photo, tmp_path, name, size, rotation, audio, codecs
):
    upright = photo.resize(size)
    write_clip(tmp_path / "in.mov", upright.rotate(-rotation, expand=True), rotation, audio)
    transform_video(tmp_path / "in.mov", tmp_path / name, lambda frames: frames)
    with av.open(tmp_path / name) as clip:
        assert [stream.codec_context.name for stream in clip.streams] == codecs
        frames = list(clip.decode(video=0))
        assert [1000 * (x.time - frames[0].time) for x in frames] == pytest.approx(TIMES, abs=1)
        assert frames[0].format.name == "yuv420p" and frames[0].rotation == 0
        assert difference(frames[-1].to_image(), upright) < 5
    with av.open(tmp_path / name) as clip:
        sound = np.hstack([x.to_ndarray()[0] for x in clip.decode(audio=0)])
        rate = clip.streams.audio[0].codec_context.sample_rate
    assert len(sound) / rate == pytest.approx(0.5, abs=0.06)
    assert np.abs(np.fft.rfft(sound)).argmax() * rate / len(sound) == pytest.approx(440, abs=4)


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "page.mp4").write_text("<html>")
    with pytest.raises(StyleMixerError, match=r"page\.mp4: cannot be converted"):
        transform_video(tmp_path / "page.mp4", tmp_path / "out.mp4", lambda frames: frames)
    assert len(list(tmp_path.iterdir())) == 1


def test_the_command_paints_a_video(toy_folder, toy, photo, paintings, styles, tmp_path):
    write_clip(tmp_path / "in.mov", photo)
    paintings[0].save(tmp_path / "a.png")
    flags = ["--content", tmp_path / "in.mov", "--style", tmp_path / "a.png", "--output", tmp_path]
    assert main(["infer", *map(str, flags), "--model", str(toy_folder), "--style_size", "0"]) == 0
    with av.open(tmp_path / "in_stylized_a.mp4") as clip:
        last = list(clip.decode(video=0))[-1].to_image()
    assert difference(last, toy.stylize(photo, styles[0]).image) < difference(last, photo) / 3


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

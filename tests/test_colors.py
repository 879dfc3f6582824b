"""Colours are encoded here by the standards' own formulas and matrices, and must come back."""

import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from stylemixer_jax.media.colors import VIDEO_CURVE, to_standard
from stylemixer_jax.media.reading import read_picture

COLORS = np.array([(200, 30, 30), (30, 180, 40), (224, 172, 140), (90, 90, 90)])
# From linear BT.709, by the numbers of H.273.
TO_PRIMARIES = {
    1: np.eye(3),
    2: np.eye(3),
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}
SRGB_LIGHT, VIDEO_LIGHT = ((COLORS / 255 + 0.055) / 1.055) ** 2.4, (COLORS / 255) ** 2.4


def encoded(light, primaries, transfer):
    x = light @ np.transpose(TO_PRIMARIES[primaries])
    if transfer == 16:
        x = (x * 203 / 10_000) ** 0.1593018
        return ((0.8359375 + 18.8515625 * x) / (1 + 18.6875 * x)) ** 78.84375
    if transfer == 18:
        x = (x * 203 / 1000) ** (1 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * x, 1) - 0.28466892) + 0.55991073
        return np.where(x < 1 / 12, np.sqrt(3 * x), bright)
    return 1.055 * x ** (1 / 2.4) - 0.055 if transfer == 13 else x ** (1 / 2.4)


def bars(values, width=64, height=16):
    return np.tile(np.repeat(values, width // 4, axis=0), (height, 1, 1))


def centres(picture):
    return np.asarray(picture, int)[picture.height // 2, picture.width // 8 :: picture.width // 4]


@pytest.mark.parametrize(
    ("kind", "primaries", "transfer", "tolerance"),
    [("PNG", 12, 13, 3), ("PNG", 9, 18, 7), ("HEIF", 12, 13, 6), ("AVIF", 12, 13, 6)],
)
def test_a_pictures_colour_numbers_are_obeyed(tmp_path, kind, primaries, transfer, tolerance):
    stored = Image.fromarray(bars(np.uint8(255 * encoded(SRGB_LIGHT, primaries, transfer) + 0.5)))
    chunks, file = PngImagePlugin.PngInfo(), io.BytesIO()
    chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
    nclx = {"color_primaries": primaries, "transfer_characteristics": transfer}
    stored.save(file, kind, pnginfo=chunks, quality=100, save_nclx_profile=True, **nclx)
    data = file.getvalue()
    if kind == "AVIF":
        data = data.replace(b"nclx\0\x01", b"nclx\0" + bytes([primaries]))
    (tmp_path / "picture").write_bytes(data)
    assert np.abs(centres(stored) - COLORS).max() > 30
    assert np.abs(centres(read_picture(tmp_path / "picture")) - COLORS).max() <= tolerance


@pytest.mark.parametrize(
    ("size", "primaries", "transfer", "matrix", "is_tagged"),
    [
        ((64, 16), 9, 18, 9, True),
        ((64, 16), 9, 16, 9, True),
        ((64, 16), 12, 1, 1, True),
        ((64, 16), 1, 1, 1, True),
        ((1280, 16), 2, 2, 1, False),
        ((64, 720), 2, 2, 1, False),
        ((64, 16), 2, 2, 6, False),
    ],
    ids=["hlg", "pq", "p3", "bt709", "untagged wide", "untagged tall", "untagged small"],
)
def test_a_video_has_the_colours_that_players_show(
    tmp_path, size, primaries, transfer, matrix, is_tagged
):
    av = pytest.importorskip("av")
    from stylemixer_jax.media.video import transform_video

    red, blue = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}[matrix]
    rgb = encoded(VIDEO_LIGHT, primaries, transfer)
    luma = rgb @ (red, 1 - red - blue, blue)
    chroma = (rgb[:, [2, 0]] - luma[:, None]) / (2 - 2 * np.array([blue, red]))
    is_deep = transfer in (16, 18)
    levels = np.rint(np.c_[16 + 219 * luma, 128 + 224 * chroma] * (4 if is_deep else 1))
    frame = av.VideoFrame(*size, "yuv444p10le" if is_deep else "yuv444p")
    for plane, values in zip(frame.planes, bars(levels, *size).transpose(2, 0, 1), strict=True):
        plane.update(values.astype("<u2" if is_deep else "u1"))
    with av.open(tmp_path / "in.mkv", "w") as clip:
        stream = clip.add_stream("ffv1", 25, width=size[0], height=size[1])
        context = stream.codec_context
        context.pix_fmt, context.colorspace = frame.format.name, matrix if is_tagged else 2
        context.color_primaries, context.color_trc = primaries, transfer
        clip.mux([*stream.encode(frame), *stream.encode(None)])

    transform_video(tmp_path / "in.mkv", tmp_path / "out.mp4", lambda x: map(read_picture, x))
    with av.open(tmp_path / "out.mp4") as clip:
        (frame,) = clip.decode(video=0)
        assert (frame.colorspace, frame.color_primaries, frame.color_trc) == (1, 1, 1)
        assert np.abs(centres(frame.to_image()) - COLORS).max() <= 5


@pytest.mark.parametrize("transfer", [16, 18])
def test_highlights_above_paper_white_stay_apart(transfer):
    light = np.array([0.5, 1, 1.5, 3])[:, None] * np.ones(3)
    levels = np.uint16(65535 * encoded(light, 9, transfer))[None]
    greys = np.asarray(to_standard(levels, 9, transfer, VIDEO_CURVE), int)[0, :, 1]
    assert abs(greys[0] - 255 * 0.5 ** (1 / 2.4)) <= 1
    assert greys[1] > 240 and (np.diff(greys) > 1).all()

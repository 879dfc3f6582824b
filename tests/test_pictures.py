"""A picture as people really save it reads like the clean one, or is refused with its cause."""

import io
import struct
import zlib

import numpy as np
import pytest
from helpers import difference
from PIL import ExifTags, Image, ImageCms, ImageOps

from stylemixer_jax import StyleMixerError
from stylemixer_jax.media.animation import count_frames, transform_animation
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import SRGB, read_picture
from stylemixer_jax.media.writing import on_white, write_picture


def reread(picture, folder, kind, name="picture.JPG", **options):
    picture.save(folder / name, kind, **options)
    return read_picture(folder / name)


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    profile = SRGB.tobytes()
    return profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


@pytest.mark.parametrize(
    ("kind", "tolerance"),
    [
        ("PNG", 0),
        ("TIFF", 0),
        ("BMP", 0),
        ("JPEG", 3),
        ("WEBP", 3),
        ("AVIF", 3),
        ("HEIF", 3),
        ("GIF", 5),
    ],
)
def test_every_format_reads_under_any_name(photo, tmp_path, kind, tolerance):
    assert (
        difference(reread(photo, tmp_path, kind, quality=None if kind == "TIFF" else 97), photo)
        <= tolerance
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_exif_rotation_is_applied_once(photo, tmp_path, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = reread(photo.rotate(90, expand=True), tmp_path, kind, exif=exif.tobytes())
    assert difference(read_picture(upright), photo) < 8


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_beside_a_mistyped_tag(photo, tmp_path, orientation):
    def exif(*entries):
        entries = [(ExifTags.Base.Orientation, 3, 1, struct.pack("<H", orientation)), *entries]
        tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
        return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + tags + bytes(4)

    photo.save(tmp_path / "clean.jpg", exif=exif())
    text_for_a_number = (ExifTags.Base.XResolution, 2, 3, b"72")
    with Image.open(tmp_path / "clean.jpg") as clean:
        upright = reread(photo, tmp_path, "JPEG", exif=exif(text_for_a_number))
        assert difference(upright, ImageOps.exif_transpose(clean)) == 0


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "JPEG"), ("1", "PNG"), ("P", "PNG"), ("CMYK", "JPEG"), ("LA", "PNG")]
)
def test_other_modes_become_rgb(photo, tmp_path, mode, kind):
    stored = photo.convert(mode)
    assert difference(reread(stored, tmp_path, kind, quality=98), stored.convert("RGB")) < 2


@pytest.mark.parametrize(("kind", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2")])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(photo, tmp_path, kind, dtype):
    grey = photo.convert("L")
    deep = Image.fromarray((np.asarray(grey, int) * 257).astype(dtype))
    assert difference(reread(deep, tmp_path, kind), grey.convert("RGB")) == 0


@pytest.mark.parametrize("mode", ["I", "F"])
def test_wide_modes_that_hold_eight_bit_values_keep_them(photo, mode):
    grey = photo.convert("L")
    assert difference(read_picture(grey.convert(mode)), grey.convert("RGB")) == 0


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_profile_is_converted_to_srgb(photo, tmp_path, mode):
    stored = Image.merge("RGB", photo.split()[::-1]).convert(mode)
    assert difference(reread(stored, tmp_path, "PNG", icc_profile=swapped_profile()), photo) < 1


@pytest.mark.parametrize(
    ("mode", "profile"), [("L", swapped_profile()), ("RGB", b"rubbish")], ids=["grey", "rgb"]
)
def test_a_profile_that_does_not_fit_is_ignored(photo, tmp_path, mode, profile):
    stored = photo.convert(mode)
    assert (
        difference(reread(stored, tmp_path, "TIFF", icc_profile=profile), stored.convert("RGB"))
        == 0
    )


def test_a_palettes_transparent_colour_is_kept(photo, tmp_path):
    stored = photo.quantize(8)
    alpha = reread(stored, tmp_path, "GIF", transparency=3, optimize=False).getchannel("A")
    np.testing.assert_array_equal(np.asarray(alpha) == 0, np.asarray(stored) == 3)


def test_arrays_and_images_agree_and_are_left_unchanged(photo):
    pixels = np.asarray(photo)
    for form in (pixels, pixels / 255, np.float16(pixels / 255), photo, photo.convert("RGBA")):
        assert read_picture(form) is not form
        np.testing.assert_array_equal(read_picture(form), pixels)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.full((9, 9, 3), 200.0), r"must lie in \[0, 1\]"),
        (np.full((9, 9, 3), np.nan), r"must lie in \[0, 1\]"),
        (np.ones((9, 9, 3), int), "not int64"),
        (np.ones((3, 9, 9)), "channels last"),
        (np.ones((0, 9, 3)), "channels last"),
        (None, "channels last"),
    ],
)
def test_ambiguous_arrays_are_refused(array, message):
    with pytest.raises(StyleMixerError, match=message):
        read_picture(array)


def test_bad_files_are_named_with_their_cause(photo, tmp_path):
    whole = io.BytesIO()
    photo.save(whole, "JPEG")
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[:1200])
    (tmp_path / "page.jpg").write_text("<!doctype html>")
    causes = {"cut.jpg": "truncated", "page.jpg": "not a picture", "absent.jpg": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(StyleMixerError, match=f"{name}.*{cause}"):
            read_picture(tmp_path / name)


def test_an_oversized_picture_is_refused_from_its_header(photo, tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    photo.save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(StyleMixerError, match=r"20000×20000.*250 megapixels"):
        read_picture(tmp_path / "huge.png")


def test_a_giant_jpeg_is_decoded_at_reduced_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    Image.new("L", (20_000, 16_000), 99).save(tmp_path / "giant.jpg")
    picture = read_picture(tmp_path / "giant.jpg", short_side=512)
    assert (picture.size, picture.getpixel((0, 0))) == ((2500, 2000), (99, 99, 99))


@pytest.mark.parametrize("suffix", [".jpg", ".PNG", ".webp", ".tif", ".avif", ".heic"])
def test_results_are_tagged_srgb_and_carry_no_position(photo, tmp_path, suffix):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    picture = reread(photo, tmp_path, "JPEG", exif=exif)
    write_picture(picture, tmp_path / "new" / f"result{suffix}")
    with Image.open(tmp_path / "new" / f"result{suffix}") as written:
        assert not written.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(written.info["icc_profile"]))
        assert difference(written, picture) < 3


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "result.png").write_text("old")
    with pytest.raises(StyleMixerError, match=r"result\.png: cannot be written"):
        write_picture(Image.new("CMYK", (9, 9)), tmp_path / "result.png")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("suffix", "limit"), [(".webp", 16383), (".jpg", 65500), (".gif", 65535), (".heic", 4096)]
)
def test_a_format_takes_a_strip_up_to_its_limit(tmp_path, suffix, limit):
    write_picture(Image.new("RGB", (limit, 1)), tmp_path / f"strip{suffix}")
    assert read_picture(tmp_path / f"strip{suffix}").size == (limit, 1)
    with pytest.raises(StyleMixerError, match=f"too large.*{limit}"):
        write_picture(Image.new("RGB", (limit + 1, 1)), tmp_path / f"strip{suffix}")


@pytest.mark.parametrize("source", [".gif", ".png", ".webp", ".avif"])
@pytest.mark.parametrize("target", [".gif", ".png", ".webp"])
def test_an_animation_keeps_its_frames_times_and_transparency(tmp_path, source, target):
    frames = [Image.new("RGBA", (48, 16)) for _ in range(3)]
    for index, frame in enumerate(frames):
        frame.paste("orange", (16 * index, 0, 16 * index + 16, 16))
    source, target, times = tmp_path / f"in{source}", tmp_path / f"out{target}", [100, 50, 300]
    options = {"duration": times, "loop": 0, "disposal": 2 if source.suffix == ".gif" else 0}
    frames[0].save(source, save_all=True, append_images=frames[1:], kmax=1, **options)
    assert count_frames(source) == (3, source.suffix)
    transform_animation(source, target, lambda frames: map(ImageOps.mirror, frames))
    with Image.open(target) as result:
        assert (result.n_frames, result.info["loop"]) == (3, 0)
        for index, (frame, time) in enumerate(zip(frames[::-1], times, strict=True)):
            result.seek(index)
            assert difference(on_white(result.convert("RGBA")), on_white(frame)) < 3
            assert result.info["duration"] == time


def test_folders_yield_their_pictures_and_nothing_else(photo, tmp_path):
    wanted = ["a.JPG", "download", "sub/b.png"]
    for name in (*wanted, "._a.jpg", ".thumbnails/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        photo.save(tmp_path / name, "PNG")
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "Thumbs.db").write_text("thumbs")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert find_pictures(tmp_path) == [str(tmp_path / name) for name in wanted]

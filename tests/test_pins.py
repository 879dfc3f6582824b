"""Pins and brush strokes. The quick tests outline by flood fill, and the slow ones with SAM."""

import numpy as np
import pytest
from helpers import GOLDEN, PHOTOS
from PIL import Image
from scipy import ndimage

from stylemixer_jax import StyleMixerError
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.marks import Pin, Stroke
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.stages.outline import Outliner

LEFT, RIGHT = np.s_[20:44, 20:40], np.s_[20:44, 56:76]
QUICK = {"matcher": "attention"}


@pytest.fixture
def squares(monkeypatch):
    """A photo of two like things."""

    def flood(outliner, x, y, reading):
        grey = np.asarray(outliner._photo.convert("L"))
        parts, _ = ndimage.label(grey == grey[int(y), int(x)])
        return Image.fromarray(parts == parts[int(y), int(x)]).resize(outliner.size)

    monkeypatch.setattr(Outliner, "outline", flood)
    pixels = np.full((64, 96, 3), 40, np.uint8)
    pixels[LEFT] = pixels[RIGHT] = 220
    return pixels


def test_a_pin_takes_its_thing_and_a_later_one_wins(toy, styles, squares):
    before = toy.stylize(squares, styles, **QUICK).assignment
    pins = [(30, 30, 0), (60, 30, -1), (25, 40, 2)]
    result = toy.stylize(squares, styles, pins=np.array(pins), **QUICK)
    assert (result.assignment[21:43, 21:39] == 2).all()
    assert (result.assignment[21:43, 57:75] == -1).all()
    assert (result.assignment[:16] == before[:16]).all()
    assert (np.asarray(result.image)[23:41, 59:73] == 220).all()


def test_the_paint_grows_gradually_from_an_area_left_as_the_photo(toy, styles, squares):
    full, pinned = (
        np.abs(np.asarray(toy.stylize(squares, styles[0], pins=pins).image, float) - squares)
        for pins in ([], [(60, 30, -1)])
    )
    strength = pinned[24:40].sum((0, 2)) / full[24:40].sum((0, 2))
    inside, *rising, far = strength[[72, 76, 77, 78, 90]]
    assert inside == 0 and far == 1 and 0.5 < rising[0] < rising[1] < rising[2] < 1


def test_a_pin_wins_over_masks_and_the_kept_area(toy, styles, squares):
    everything = np.ones((64, 96))
    masks = [everything, None, None]
    found = toy.stylize(squares, styles, masks, keep=everything, pins=[(30, 30, 1)]).assignment
    assert (found[21:43, 21:39] == 1).all() and (found[:, 42:] == -1).all()


def test_a_pin_is_placed_on_the_photo_before_its_crop_and_size(toy, styles, squares):
    large = squares.repeat(3, 0).repeat(3, 1)
    options = {"crop": True, "content_size": 64, "pins": [(3 * 60, 3 * 30, -1)]}
    found = toy.stylize(large, styles[0], **options).assignment
    expected = np.zeros((64, 96), int)
    expected[RIGHT] = -1
    assert (found != expected[:, 16:80]).sum() <= 4  # The corners are rounded.


def test_strokes_and_pins_take_turns(toy, styles, squares):
    marks = [Pin(30, 30, 1), Stroke(((10, 32), (90, 32)), 4, 2), Pin(60, 30, 0)]
    options = Options(**QUICK)
    found = Easel(toy.engine, toy.encode_photo(squares), styles, options, marks=marks).paint()
    assert found.assignment[[24, 32, 32, 32], [30, 30, 48, 66]].tolist() == [1, 2, 2, 0]


@pytest.mark.parametrize(
    ("pins", "fault"),
    [
        ([(96, 0, 0)], "96,0 is outside the 96×64 photo"),
        ([(float("nan"), 0, 0)], "outside"),
        ([(1, 1, 3)], "from 0 to 2"),
        ([(1, 1, -2)], "from 0 to 2"),
        ([(1, 1, 0.5)], "whole index"),
        ((1, 1, 0), "a list of"),
        ([(1, 1, object())], "a list of"),
    ],
)
def test_a_bad_pin_is_refused(toy, photo, styles, pins, fault):
    with pytest.raises(StyleMixerError, match=fault):
        toy.stylize(photo, styles, pins=pins)


def test_video_refuses_pins(toy, photo, styles):
    with pytest.raises(StyleMixerError, match="still photo"):
        toy.stylize_frames([photo], styles, pins=[(1, 1, 0)])


@pytest.mark.slow
def test_sam_agrees_with_transformers(tiny):
    with Image.open(PHOTOS / "horses.webp") as photo:
        pixels = np.asarray(photo.convert("RGB").resize((1024, 1024), Image.Resampling.BILINEAR))
    logits, quality = tiny.engine.outlines(tiny.engine.embed(pixels), np.array([[0.5, 0.625]]))
    expected = np.load(GOLDEN / "sam.npz")
    np.testing.assert_allclose(logits[1:, ::8, ::8], expected["logits"], atol=2e-3)
    np.testing.assert_allclose(quality[1:], expected["quality"], atol=1e-4)


@pytest.mark.slow
def test_a_pin_takes_one_horse_of_five_or_the_sky(tiny):
    outliner = Outliner(tiny.engine, read_picture(PHOTOS / "horses.webp"))
    points = [(680, 130), (778, 358), (266, 343), (444, 332), (587, 398), (392, 531)]
    xs, ys = (points * outliner.scale).astype(int).T
    for index, point in enumerate(points):
        taken = np.asarray(outliner.outline(*point))
        assert np.flatnonzero(taken[ys, xs]).tolist() == [index]
        assert 0.4 < taken.mean() < 0.7 if index == 0 else 0.005 < taken.mean() < 0.08

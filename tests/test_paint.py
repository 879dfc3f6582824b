"""The pixels' path: the painting's colours and grain, and a photo that is left alone."""

import jax
import numpy as np
import pytest
from helpers import relative_error
from PIL import ImageOps
from scipy.linalg import sqrtm

from stylemixer_jax.model.attention import WAVES, patch_attention, with_places
from stylemixer_jax.model.margins import Framed, from_cells
from stylemixer_jax.model.paint import FAINTEST_COLOR, ON_FACES, SUBTLE, Underpainting, paint_of


@pytest.mark.parametrize("seed", range(3))
def test_without_boldness_the_photo_takes_the_paintings_mean_and_covariance(seed):
    rng = np.random.default_rng(seed)
    photo, painting = (
        0.5 + rng.normal(0, 0.1, (1, 16, 24, 3)) @ rng.normal(size=(3, 3)) for _ in range(2)
    )

    @jax.jit
    def recolor(outputs):
        ours, theirs = paint_of(Framed(photo), None), paint_of(Framed(painting), None)
        boldness = np.zeros((1, 1, 1, 1))
        under = Underpainting(ours.cells, theirs.grain(None), theirs.palette, boldness)
        return under.painted(Framed(outputs), under.layers(None))

    have, want = (np.cov(x.reshape(-1, 3).T, bias=True) for x in (photo, painting))
    white = (photo - photo.mean((1, 2))) @ np.linalg.inv(sqrtm(have + SUBTLE**2 * np.eye(3)))
    expected = white @ want @ np.linalg.inv(
        sqrtm(want + FAINTEST_COLOR**2 * np.eye(3))
    ) + painting.mean((1, 2))
    assert relative_error(recolor(rng.normal(size=(1, 16, 24, 6))), expected) < 2e-3


def test_a_face_takes_little_of_a_blotch_and_most_of_a_fine_stroke():
    blotch, strokes = np.ones((1, 16, 32, 1)), np.cos(np.pi * np.arange(32))[:, None]
    outputs = np.concatenate([(blotch + strokes).repeat(3, -1), 0 * blotch.repeat(3, -1)], -1)
    palette = np.r_[np.eye(3).ravel(), np.eye(3).ravel(), 0, 0, 0].reshape(1, 1, 1, 21)
    faces = np.tile(np.float32([1, 1, 0, 0])[:, None], (1, 2, 1, 1))
    blank = np.zeros((2, 1, 2, 4, 195))
    under = Underpainting(*blank, palette, np.ones((1, 1, 1, 1)), faces)
    row = jax.jit(lambda x: x.painted(Framed(outputs), x.layers(None)))(under)[0, 8, :, 0]
    broad, fine = ON_FACES
    np.testing.assert_allclose(row[:12], broad + fine * strokes[:12, 0], atol=1e-5)
    np.testing.assert_allclose(row[20:], 1 + strokes[20:, 0], atol=1e-5)


def test_a_print_in_two_inks_has_a_palette_of_those_inks():
    rng = np.random.default_rng(0)
    inks = np.r_[[[[0, 0, 0], [1, 1, 1]], [[0, 0, 0], [1, 1, 0.99]]], rng.random((2, 2, 3))]
    prints = np.float32(inks[:, rng.integers(2, size=(448, 448))])
    palettes = jax.jit(lambda x: paint_of(Framed(x), None).palette)(prints)
    for (first, second), palette in zip(inks, np.asarray(palettes), strict=True):
        coloring, half = palette.reshape(7, 3)[:3], (second - first) / 2
        np.testing.assert_allclose(coloring, np.outer(half, half) / np.linalg.norm(half), atol=3e-3)


def test_grain_keeps_a_fine_weave_and_drops_broad_shapes():
    across = np.indices((1, 64, 64, 3))[2]
    pictures = 0.5 + 0.2 * np.concatenate([np.cos(np.pi * across), np.cos(np.pi * across / 32)])
    grain = jax.jit(lambda x: paint_of(Framed(x), None).grain(None))(pictures)
    weave, shapes = np.asarray(from_cells(grain[..., 3:], 8)).std((1, 2, 3))
    assert weave == pytest.approx(0.2 / np.sqrt(3 * 0.2**2 + SUBTLE**2), rel=0.02)
    assert shapes < 0.05 * weave


def test_a_plain_area_copies_short_passages():
    @jax.jit
    def sources(places):
        queries = with_places(np.zeros((1, 12, 12, 0), np.float32), 100.0, is_key=False)
        keys = with_places(np.zeros((1, 40, 40, 0), np.float32), 1.0, is_key=True)
        return patch_attention(queries, keys, places, np.ones(1))[0], queries[0, 0, 0], keys[0]

    found, query, keys = sources(np.float32(np.indices((40, 40)).transpose(1, 2, 0))[None])
    offsets = np.rint(found[0]) - np.indices((12, 12)).transpose(1, 2, 0)
    assert (offsets[:, 1:] == offsets[:, :-1]).all(-1).mean() > 0.5
    assert (offsets[:, 11] == offsets[:, 0]).all(-1).mean() < 0.5
    assert len(query) == 2 * WAVES and (keys @ query).std() == pytest.approx(100, rel=0.1)


def test_a_grey_painting_gives_a_grey_picture_whatever_the_weights(toy, photo, paintings):
    result = np.asarray(toy.stylize(photo, ImageOps.grayscale(paintings[0]), style_size=0).image)
    assert np.ptp(result, axis=-1).max() <= 3 and result.std() > 20


def test_a_photo_painted_with_itself_comes_back_whatever_the_weights(toy, photo):
    result = np.asarray(toy.stylize(photo, photo, style_size=0).image, float)
    assert np.abs(result - np.asarray(photo)).mean() < 3

"""The parts of refinement and enlargement against known answers, then `fine` as a whole."""

import jax
import numpy as np
import pytest
from flax import nnx
from helpers import PAINTINGS, PHOTOS, difference, small
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist

from stylemixer_jax import StyleMixerError
from stylemixer_jax.brushwork import descent, enlargement, recipes, refinement, sampling
from stylemixer_jax.brushwork.bands import color_roots, within_colors
from stylemixer_jax.brushwork.faces import find_faces
from stylemixer_jax.brushwork.halos import find_rings
from stylemixer_jax.losses.nearest import Samples, color_distances, nearest
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.encoder import LAYOUTS, Encoder
from stylemixer_jax.pipeline.stages.encode import tokenize

LEFT = np.tile(np.arange(96) < 48, (64, 1))


@pytest.mark.parametrize(("rows", "columns"), [(5, 9), (2500, 3000)])
def test_nearest_is_the_argmax_both_ways(rows, columns):
    rng = np.random.default_rng(rows)
    a, b = (rng.normal(size=(n, 6)).astype(np.float32) for n in (rows, columns))
    forth, back = jax.jit(nearest)(a, b)
    scores = a @ b.T
    np.testing.assert_allclose(scores[np.arange(rows), forth], scores.max(1), rtol=1e-3)
    np.testing.assert_allclose(scores[back, np.arange(columns)], scores.max(0), rtol=1e-3)


def test_a_colour_is_matched_only_within_its_own_painting():
    rng = np.random.default_rng(0)
    ours, theirs = (
        Samples(rng.random((n, 3)), np.eye(2)[np.arange(n) % 2], np.zeros((n, 1))) for n in (40, 30)
    )
    distances = np.sqrt(cdist(ours.values, theirs.values, "sqeuclidean") + 1e-3)
    distances[ours.painting @ theirs.painting.T == 0] = np.inf
    for found, axis in zip(jax.jit(color_distances)(ours, theirs), (1, 0), strict=True):
        np.testing.assert_allclose(found, distances.min(axis), rtol=1e-3)


def test_strips_give_the_whole_pictures_features_and_gradient(monkeypatch, unoptimized):
    monkeypatch.setitem(LAYOUTS, "small", LAYOUTS["vgg16"]._replace(widths=(4,) * 5))
    rng = np.random.default_rng(0)
    vgg = nnx.eval_shape(lambda: Encoder("small", nnx.Rngs(0)))
    vgg = jax.tree.map(lambda x: np.float32(rng.normal(0.05, 0.3, x.shape)), vgg)
    picture = rng.random((320, 16, 3), np.float32)
    at = [rng.integers((320 >> level, 16 >> level), size=(200, 2)) for level in range(4)]

    def energy_and_slope():
        def energy(x):
            layers = sampling.sampled(vgg, x, sampling.RELU4_1, at, Conv.plainly)
            return sum(jax.numpy.log((y**2).sum()) for y in layers)

        return jax.jit(jax.value_and_grad(energy))(picture)

    whole = energy_and_slope()
    monkeypatch.setattr(sampling, "STRIP_PIXELS", 1800)
    for ours, expected in zip(energy_and_slope(), whole, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-6)


def test_a_grey_painting_leaves_no_colour_to_start_from_or_move_in(photo, paintings):
    grey, everywhere = np.float32(paintings[0].convert("L").convert("RGB")) / 255, np.ones((64, 96))
    start = within_colors(np.float32(photo) / 255, everywhere, grey.reshape(-1, 3))
    assert np.ptp(start, axis=-1).max() < 1e-4 and start.std() > 0.1
    roots = color_roots(grey, everywhere)
    assert np.ptp(roots, axis=-1).max() < 1e-5 < 1e-3 < roots.min()


def test_a_halo_goes_and_the_strokes_and_the_thing_stay():
    distance = np.hypot(*np.indices((96, 96)) - 48) - 16
    photo = np.where(distance[..., None] < 0, [0.8, 0.2, 0.1], [0.3, 0.4, 0.7]).astype(np.float32)
    strokes = np.random.default_rng(0).normal(0, 0.05, photo.shape)
    glow = np.where(distance >= 0, 0.3 * np.exp(-distance / 4), 0)[..., None]
    rings = find_rings(photo, np.ones((96, 96)))
    found = jax.jit(type(rings).halo)(rings, photo + strokes + glow)
    left, near = np.abs(found - glow), (distance > 0) & (distance < 6)
    assert left[near].mean() < 0.2 * glow[near].mean() and left[~near].mean() < 0.01


def paint_of(picture, zoom, weight):
    size = (picture.width // zoom, picture.height // zoom)
    return enlargement.Paint(picture, np.ones(size[::-1], np.float32), size, weight)


def test_enlarging_a_reduced_painting_brings_back_its_own_strokes():
    painting = Image.open(PAINTINGS / "the_harvest.jpg").crop((200, 200, 456, 392))
    reduced, flat = painting.resize((64, 48), Image.Resampling.LANCZOS), np.ones((48, 64), "f")
    paints = [paint_of(painting, 4, flat)]
    ours = enlargement.enlarge(np.asarray(reduced), paints, 0 * flat, painting.size, 0)

    def grain(picture):
        return ndimage.laplace(np.float32(picture.convert("L"))).ravel()

    assert np.corrcoef(grain(ours), grain(painting))[0, 1] > 0.5
    assert grain(ours).std() > 0.6 * grain(painting).std()


def test_enlarging_keeps_a_thin_line_and_each_paint_in_its_own_area():
    rng, left = np.random.default_rng(0), np.float32(LEFT)
    grey, colored = (
        Image.fromarray(rng.integers(100, 156, (90, 90, n), "B").squeeze()) for n in (1, 3)
    )
    painted = np.full((64, 96, 3), 128, np.uint8)
    painted[30] = 40
    paints = [paint_of(grey.convert("RGB"), 1, left), paint_of(colored, 1, 1 - left)]
    ours = np.asarray(enlargement.enlarge(painted, paints, 0 * left, (384, 256), 0), float)
    chroma = np.ptp(ours, axis=-1)
    assert chroma[:, :160].max() == 0 and chroma[:, 224:].mean() > 5
    assert ours[120:124].mean(-1).min(0).max() < 90 and abs(ours[:100].mean() - 128) < 2


@pytest.mark.parametrize("seed", range(12))
def test_flat_paint_enlarges_any_size_to_the_same_flat_colour(seed):
    rng = np.random.default_rng(seed)
    small_size, *sizes = np.exp(rng.uniform(0, 4.5, (3, 2))).astype(int).tolist()
    left = np.float32(rng.random(small_size[::-1]) < 0.5)
    paints = [
        paint_of(Image.new("RGB", (4 * x, 4 * y), "red"), int(rng.integers(1, 5)), weight)
        for (x, y), weight in zip(sizes, (left, 1 - left), strict=True)
    ]
    size = tuple(int(rng.uniform(1, 7) * x) for x in small_size)
    ours = enlargement.enlarge(np.full((*left.shape, 3), 77, "B"), paints, 0 * left, size, seed)
    assert ours.size == size and ours.getextrema() == ((77, 77),) * 3


def test_video_is_refused_in_one_line(toy, photo, styles):
    with pytest.raises(StyleMixerError, match="quality: fine is for still photos"):
        toy.stylize_frames([photo], styles, quality="fine")


@pytest.mark.slow
def test_the_probe_finds_a_face_and_none_in_a_landscape(tiny):
    def faces(path):
        picture = small(path, (448, 448))
        return find_faces(tokenize(tiny.engine, picture, np.ones((448, 448)), 28).meaning)

    portrait = faces(PAINTINGS / "pere_tanguy.jpg")
    assert portrait[7:10, 13:15].mean() > 0.8 and portrait[16:].mean() < 0.05
    assert faces(PHOTOS / "neuschwanstein.webp").mean() < 0.03


@pytest.mark.slow
class TestFine:
    """One short scale, with the real VGG-16, on the toy's drafts."""

    @pytest.fixture(autouse=True)
    def short(self, monkeypatch):
        scale = recipes.Scale(1, 12, 0.25, sampling.RELU2_2, (1, 1), 128)
        monkeypatch.setitem(recipes.RECIPES, "fine", recipes.Recipe((scale,)))

    @pytest.fixture
    def paint(self, toy, photo, paintings):
        pair = [paintings[0].convert("L"), paintings[1]]
        defaults = {"style": pair, "mask": [LEFT, ~LEFT], "quality": "fine", "style_size": 0}
        return lambda content=photo, **x: np.asarray(toy.stylize(content, **defaults | x).image)

    def test_each_region_takes_its_own_paintings_colours(self, paint, paintings):
        fine, fast = paint(), paint(quality="fast")
        assert np.ptp(fine[LEFT], axis=-1).max() <= 2
        palette = np.reshape(paintings[1], (-1, 3))
        ours, draft = (cdist(x[~LEFT], palette).min(1).mean() for x in (fine, fast))
        assert ours < draft / 2

    def test_it_repeats_for_a_seed_and_varies_with_another(self, paint):
        first = paint()
        assert difference(paint(), first) == 0 and difference(paint(seed=1), first) > 1

    def test_strength_kept_areas_and_transparency_keep_their_meaning(self, paint, photo):
        full, top = paint(), np.indices(LEFT.shape)[0] < 20
        weak = paint(alpha=[0, 0.5], keep=top)
        np.testing.assert_array_equal(weak[LEFT | top], np.asarray(photo)[LEFT | top])
        assert np.abs(weak - (full / 2 + np.asarray(photo) / 2))[~LEFT & ~top].max() < 1.5
        alpha = np.uint8(255 * ~top[..., None])
        black, white = (
            paint(np.dstack([np.where(alpha, photo, np.uint8(x)), alpha])) for x in (0, 255)
        )
        assert (black == white).all() and (black[..., 3:] == alpha).all()

    def test_a_scale_is_one_loop_that_lowers_for_tpu_and_cuda(self, paint, monkeypatch):
        calls = []
        monkeypatch.setattr(refinement, "descend", lambda *x: calls.append(x) or x[4])
        paint()
        traced = descent.descend.trace(*calls[0])
        for platform in ("tpu", "cuda"):
            text = traced.lower(lowering_platforms=(platform,)).as_text()
            assert "stablehlo.while" in text and "stablehlo.convolution" in text

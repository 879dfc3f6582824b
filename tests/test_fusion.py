import itertools

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist

from stylemixer_jax.fusion.borders.cuts import expand
from stylemixer_jax.fusion.borders.edges import Edges
from stylemixer_jax.fusion.borders.fragments import fragments
from stylemixer_jax.fusion.clustering import Clustering, region_points
from stylemixer_jax.fusion.kmeans import kmeans, lloyd
from stylemixer_jax.fusion.semantic_matcher import (
    SemanticMatcher,
    Tokens,
    semantic_confidence,
    softened,
)
from stylemixer_jax.fusion.surfaces import surfaces
from stylemixer_jax.fusion.tuning import Tuning
from stylemixer_jax.fusion.voting import tally, vote, vote_for_all


@pytest.mark.parametrize("seed", range(5))
def test_kmeans_finds_separate_blobs(seed):
    rng = np.random.default_rng(seed)
    blobs = 100 * np.eye(4)[:, None] + rng.normal(size=(4, 30, 4))
    centres = kmeans(blobs.reshape(-1, 4), np.ones(120), 4, jax.random.key(seed))
    assert cdist(blobs.mean(1), centres).min(1).max() < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_kmeans_ends_where_each_centre_is_its_points_weighted_mean(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(120, 4)), rng.random(120) * (rng.random(120) < 0.8)
    centres = kmeans(points, weights, 4, jax.random.key(seed))
    labels = cdist(points, centres).argmin(1)
    means = [np.average(points, 0, weights * (labels == k)) for k in range(4)]
    np.testing.assert_allclose(centres, means, atol=1e-5)
    np.testing.assert_array_equal(centres, kmeans(points, weights, 4, jax.random.key(seed)))


def test_kmeans_survives_empty_clusters():
    np.testing.assert_array_equal(kmeans(np.ones((2, 3)), np.ones(2), 5, jax.random.key(0)), 1)
    centres = lloyd(np.float32([[0], [2]]), np.ones(2), np.float32([[0], [99]]))
    np.testing.assert_array_equal(centres, [[1], [99]])


@pytest.mark.parametrize(("shape", "scale"), [((6, 9), 1), ((40, 30), 1000)])
def test_position_counts_the_same_at_any_resolution(shape, scale):
    features = scale * np.random.default_rng(0).normal(size=(*shape, 5))
    variance = np.var(region_points([(features, 1.0)], np.ones(shape), 0.3), axis=(0, 1))
    assert (variance[:5].sum(), variance[5:].sum()) == pytest.approx((1, 0.3**2), rel=1e-3)


def test_a_region_takes_the_largest_sum_and_not_the_most_positions():
    members = np.float32([[[1, 1, 1, 0]], [[0, 0, 0, 1]]])
    confidence = np.float32([[[2, 2, 2, 5]], [[1, 1, 9, 4]]])
    assert vote(tally(members, confidence)).tolist() == [1, 0]


def test_an_unused_style_gets_the_visible_region_that_minds_least():
    totals = np.array([[9, 0, 0], [5, 4, 0], [1, 0, 3], [0.1, 0, 0]])
    assert vote_for_all(totals, np.array([100, 100, 100, 1])).tolist() == [0, 1, 2, 0]


def test_no_painting_of_a_folder_is_forced_in():
    totals = np.random.default_rng(0).random((6, 10)) + (np.arange(10) == 3)
    assert vote_for_all(totals, np.ones(6)).tolist() == [3] * 6


@pytest.mark.parametrize(
    ("cosine", "expected"), [(0.1, [0, 1, 2]), (0.6, [0, 0, 1]), (0.9, [0, 0, 0])]
)
def test_a_plain_sky_is_one_surface_sooner_than_two_sides_of_an_edge(cosine, expected):
    labels = np.repeat([[0, 1], [2, 2]], 32, 0).repeat(32, 1)
    colors = np.where(labels[..., None] == 2, [0.2, 0.5, 0.1], [0.4, 0.6, 0.9])
    meanings = np.linalg.cholesky(np.where(np.eye(3), 1, cosine))
    assert surfaces(labels, colors, meanings, np.zeros((3, 3)), Tuning()).tolist() == expected
    # Unless each part clearly suits a painting of its own.
    assert surfaces(labels, colors, meanings, np.eye(3), Tuning()).tolist() == [0, 1, 2]


def test_a_painting_that_is_like_everything_wins_nothing_by_it():
    photo = np.eye(3)[None, :2]
    bland = np.full((2, 2, 3), 3**-0.5)
    specific = np.tile([0.5, 0, 0.75**0.5], (2, 2, 1))
    photo, *paintings = (Tokens(x, x, np.ones(x.shape[:2])) for x in (photo, bland, specific))
    scores = [semantic_confidence(photo, x, Tuning()) for x in paintings]
    np.testing.assert_allclose(scores, [[[0, 0]], [[0.25, -0.25]]], atol=1e-6)


def edges_of(pixels, tokens):
    return Edges(Image.fromarray(pixels), pixels.shape[1::-1], tokens, Tuning())


def cut(cells, tokens, pixels):
    """Two regions, each with a style of its own. The second has the `cells`."""
    edges, cells = edges_of(pixels, tokens), np.float32([~cells, cells])
    return edges.cut_styles(edges.cut_regions(cells), np.arange(2), 0 * cells)[edges.owners]


def two_tone(thing):
    noise = np.random.default_rng(0).normal(0, 0.04, (*thing.shape, 3))
    return np.uint8(255 * (np.where(thing[..., None], [0.6, 0.3, 0.2], [0.4, 0.5, 0.3]) + noise))


def touched(thing):
    return thing.reshape(len(thing) // 16, 16, -1, 16).any((1, 3))


def test_borders_move_from_coarse_cells_onto_the_edge():
    y, x = np.indices((256, 256))
    disc = np.hypot(y - 120, x - 130) < 70
    cells = touched(disc)
    cells[1, 14] = True  # A stray.
    tokens = disc.reshape(16, 16, 16, 16, 1).mean((1, 3))
    shares = np.asarray(softened(cut(cells, tokens, two_tone(disc)), 2))
    np.testing.assert_allclose(shares.sum(0), 1, 1e-5)
    wrong = (shares[1] > 0.5) != disc
    assert not (wrong & (ndimage.binary_erosion(disc) | ~ndimage.binary_dilation(disc))).any()


def test_a_border_between_like_colours_is_found_by_the_tokens_and_its_seam():
    y, x = np.indices((256, 256))
    below = y > 128 + 30 * np.sin(x / 35)
    fields = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(2, 256, 256, 3)), (0, 5, 5, 0)
    )
    pixels = np.uint8((128 + 700 * np.where(below[..., None], *fields)).clip(0, 255))
    tokens = below.reshape(16, 16, 16, 16, 1).mean((1, 3))
    cells = np.roll(tokens[..., 0] > 0.5, 1, axis=1)
    wrong = cut(cells, tokens, pixels) != below
    assert wrong.sum() < 50


def test_the_background_takes_the_gap_between_legs_but_not_an_eye_of_its_colour():
    outline = np.zeros((384, 384), bool)
    outline[100:260, 120:270] = True
    gap, eye = np.s_[205:260, 185:201], np.s_[125:141, 150:166]
    animal = outline.copy()
    animal[gap] = animal[eye] = False
    cells = touched(outline)
    labels = cut(cells, np.float32(cells[..., None]), two_tone(animal))
    assert labels[gap].mean() < 0.05
    assert labels[eye].all()
    assert labels[animal].mean() > 0.99


def test_fragments_that_change_style_join_its_nearest_region():
    y, x = np.indices((256, 256))
    ground = y >= 120
    edges = edges_of(two_tone(ground), ground.reshape(16, 16, 16, 16, 1).mean((1, 3)))
    regions = np.zeros(edges.owners.max() + 1, int)
    regions[edges.owners] = np.where(y < 140, 2, x >= 128)
    labels = edges.cut_styles(regions, np.array([2, 2, 0]), np.zeros((3, 16, 16)))[edges.owners]
    # Fragments straddle the middle.
    assert ((labels != np.where(ground, x >= 128, 2)) & (abs(x - 128) > 24)).sum() < 20


@pytest.mark.parametrize("seed", range(3))
def test_a_folder_in_any_order_gives_sky_and_ground_one_painting_each(seed):
    """The sky's tokens drift from left to right, and so does the painting that suits them."""
    rng, ground = np.random.default_rng(seed), np.indices((256, 256))[0] >= 160
    angle, zero = np.linspace(0, 0.8, 16), np.zeros(16)
    meaning = np.where(
        ground[::16, ::16, None], [0, 0, 1], np.c_[np.cos(angle), np.sin(angle), zero]
    )
    skies = [[np.cos(x), np.sin(x), 0] for x in rng.uniform(0, 0.8, 99)]
    photo, *paintings = (
        Tokens(x, x, np.ones(x.shape[:2]))
        for x in (meaning, *np.array([[0, 0, 1], *skies])[:, None, None])
    )

    def placed(order):
        canvas = Image.fromarray(two_tone(ground))
        matcher = SemanticMatcher(canvas, canvas.size, photo, [paintings[x] for x in order])
        shares, styles = matcher.regions(Clustering(6, 0.3, 0))
        return order[styles[shares.argmax(0)]]

    first = placed(np.arange(100))
    assert (first[164:] == 0).all() and (first[:156] == first[0, 0]).all() and first[0, 0] != 0
    np.testing.assert_array_equal(first, placed(rng.permutation(100)))


@pytest.mark.parametrize("seed", range(8))
def test_an_expansion_is_the_best_of_all_that_are_allowed(seed):
    rng = np.random.default_rng(seed)
    prices = sparse.coo_array(np.triu(rng.integers(0, 3, (9, 9)), 1) / 2)
    labels, costs = rng.integers(0, 3, 9), rng.integers(0, 12, (9, 3)) / 2
    allowed = (rng.random((9, 1)) < 0.8) & (np.arange(3) == 1)

    def total(x):
        return costs[np.arange(9), x].sum() + (prices.toarray() * (x[:, None] != x)).sum()

    moves = itertools.product((False, True), repeat=9)
    best = min(total(np.where(allowed[:, 1] & move, 1, labels)) for move in moves)
    assert total(expand(labels, costs, prices, allowed)) == best


def test_fragments_stay_small_on_a_plain_picture_and_add_up_their_borders():
    owners, prices = fragments(np.ones((2, 64, 64)))
    assert 2**3 <= owners.size / (owners.max() + 1) < 6**3
    assert prices.sum() == sum(np.count_nonzero(np.diff(owners, axis=i)) for i in (0, 1))

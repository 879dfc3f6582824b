import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from stylemixer_jax.losses.features import (
    NEAREST_STRIDES,
    Contextual,
    content_loss,
    contextual_loss,
    nearest_loss,
    relative_style_loss,
    style_loss,
)
from stylemixer_jax.losses.pixels import halo_loss, mesh_loss, variation_loss
from stylemixer_jax.model.arrays import LEVELS


def features(seed):
    rng = np.random.default_rng(seed)
    return {level: rng.random((1, 4, 5, 6), np.float32) for level in LEVELS}


def test_content_ignores_what_style_measures():
    a = features(0)
    recolored = {level: 3 * x + 1 for level, x in a.items()}
    shuffled = {level: x[:, ::-1] for level, x in a.items()}
    assert content_loss(a, recolored) < 1e-6 < 1 < content_loss(a, shuffled)
    assert style_loss(a, shuffled) < 1e-6 < 1 < style_loss(a, recolored)


def test_relative_style_is_the_share_of_the_way_left_at_each_level():
    photo = features(0)
    for distance in (3, 30):
        painting, result = ({k: x + s * distance for k, x in photo.items()} for s in (1, 0.75))
        assert relative_style_loss(result, painting, photo)[0] == pytest.approx(5 / 4, rel=0.01)


def test_variation_charges_for_a_weave_and_little_for_one_edge():
    rows, columns = np.indices((11, 11))
    pictures = np.float32([(rows + columns) % 2, rows > 4, 0 * rows])[..., None]
    np.testing.assert_allclose(variation_loss(pictures), [2, 0.1, 0], 1e-6)


def test_a_mesh_costs_its_whole_variation_and_strokes_little_of_theirs():
    rng = np.random.default_rng(0)
    mesh, strokes = np.tile(rng.random((8, 8)), (25, 25))[:193, :193], rng.random((193, 193))
    pictures = np.float32([mesh, strokes])[..., None]
    of_mesh, of_strokes = mesh_loss(pictures) / variation_loss(pictures)
    assert of_mesh == pytest.approx(1, abs=0.05) and of_strokes < 0.15


def test_the_papers_contextual_loss_is_its_equation_7():
    result, style = features(0), features(1)
    paper = Contextual(("relu2_1", "relu3_1", "relu4_1"), bandwidth=0.1, maximum_over="style")
    expected = 0
    for level in paper.levels:
        rows, columns = (x[level].reshape(-1, 6) for x in (result, style))
        d = cdist(rows - columns.mean(0), columns - columns.mean(0), "cosine")
        affinity = softmax(1 - d / (d.min(1, keepdims=True) + 1e-5) / 0.1, axis=1)
        expected -= np.log(affinity.max(1).mean())
    assert contextual_loss(result, style, paper)[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("size", [1, 3])
def test_flat_features_have_finite_gradients(size):
    def total(x, y):
        losses = content_loss(x, y) + style_loss(x, y) + contextual_loss(x, y, Contextual())
        return (losses + relative_style_loss(x, y, y)).sum()

    flat = dict.fromkeys(LEVELS, jnp.ones((1, size, size, 4)))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(jax.jit(jax.grad(total))(flat, flat)))


def test_a_glow_is_a_halo_and_strokes_of_the_same_strength_are_not():
    down, across = np.indices((192, 192))
    away = np.hypot(down - 40, across - 40) - 50
    photo = np.where(away < 0, 0.9, 0.4)
    glow = 0.2 * np.exp(-away.clip(0) / 20)
    strokes = 0.2 * np.sin(down / 5) * np.sin(across / 7)
    results = np.float32([photo + glow, photo + strokes, 1 - photo])[..., None].repeat(3, -1)
    photos = np.broadcast_to(np.float32(photo)[..., None], results.shape)
    of_glow, of_strokes, of_none = jax.jit(halo_loss)(results, photos)
    assert of_glow - of_none > 4 * (of_strokes - of_none) and of_none < 0.004


def test_the_nearest_loss_is_the_naive_one_and_ignores_the_layout():
    rng = np.random.default_rng(0)
    result, style = rng.normal(size=(2, 1, 7, 7, 5)).astype(np.float32)
    expected = []
    for n in NEAREST_STRIDES.values():
        a, b = ((x - style.mean((1, 2)))[0, ::n, ::n].reshape(-1, 5) for x in (result, style))
        distances = cdist(a, b, "cosine")
        expected.append(distances.min(0).mean() + distances.min(1).mean())
    levels = [dict.fromkeys(NEAREST_STRIDES, x) for x in (result, style)]
    loss = jax.jit(nearest_loss)
    assert loss(*levels)[0] == pytest.approx(np.mean(expected), rel=1e-3)
    deep = {"relu3_1": style[:, ::-1], "relu4_1": style[:, :, ::-1]}
    assert loss(levels[1] | deep, levels[1])[0] < 1e-3

"""`mixer.network` under the caller's own transformations."""

import jax
import numpy as np
import pytest


@pytest.fixture(scope="module")
def batch(photo, paintings):
    return np.float32([photo, photo.rotate(180)]) / 255, np.float32(paintings[:2]) / 255


def test_under_jit_each_alpha_means_what_it_does_in_stylize(toy, batch):
    paint = jax.jit(lambda content, style, alpha: toy.network(content, style, alpha))
    for alphas in ([0.3, 1.0], [0.0, 0.8]):
        for ours, *pair, alpha in zip(paint(*batch, np.array(alphas)), *batch, alphas, strict=True):
            expected = toy.stylize(*pair, alpha=alpha, style_size=0).image
            assert np.abs(255 * ours - np.asarray(expected)).max() < 1.5


def test_vmap_over_paintings_equals_a_batch(toy, batch):
    content, style = (x[:, :17, :25] for x in batch)

    @jax.jit
    def both(network):
        mapped = jax.vmap(network, (None, 0))(content[:1], style[:, None])
        return mapped[:, 0], network(content[[0, 0]], style)

    mapped, batched = both(toy.network)
    assert mapped.shape == content.shape and np.ptp(mapped, axis=0).mean() > 0.01
    np.testing.assert_allclose(mapped, batched, atol=2e-3)


def test_gradients_are_the_finite_differences(toy, batch):
    content, style = (x[:1, :16, :16] for x in batch)

    @jax.jit
    @jax.value_and_grad
    def brightness(changes):
        lighter_photo, lighter_painting, alpha = changes
        return toy.network(content + lighter_photo, style + lighter_painting, alpha).mean()

    at = np.float32([0, 0, 0.5])
    slopes = [(brightness(at + x)[0] - brightness(at - x)[0]) / 2e-3 for x in 1e-3 * np.eye(3)]
    assert np.abs(slopes).min() > 1e-3
    np.testing.assert_allclose(brightness(at)[1], slopes, rtol=0.05)

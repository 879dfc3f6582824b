"""Each fast path against the naive formula."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from helpers import GOLDEN, relative_error
from jax.test_util import check_grads
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import sqrtm
from scipy.special import softmax

from stylemixer_jax.model import attention, transport
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.decoders import ResidualStage
from stylemixer_jax.model.encoder import LAYOUTS, Encoder, Layout, _local_contrast
from stylemixer_jax.model.margins import Framed
from stylemixer_jax.model.statistics import moments
from stylemixer_jax.weights.dinov2 import load_dino


def reflected(x, size):
    margins = (size // 2, size // 2)
    return np.pad(x, ((0, 0), margins, margins, (0, 0)), "reflect")


def unfold(x, size):
    """Batch, height, width, channels, then the patch's two axes."""
    return sliding_window_view(reflected(x, size), (size, size), (1, 2))


@pytest.mark.parametrize("shape", [(2, 9, 14), (1, 1, 3), (2, 27, 23)])
@pytest.mark.parametrize("channels", [(3, 16), (40, 3), (32, 24)])
def test_convolution_is_the_plain_sum(shape, channels, monkeypatch):
    monkeypatch.setattr("stylemixer_jax.model.cpu.convolution.BLOCK_VALUES", 2000)
    x = np.random.default_rng(0).normal(size=(*shape, channels[0])).astype(np.float32)
    conv = Conv(*channels, "pytorch", nnx.Rngs(0))
    expected = np.einsum("bhwcyx,yxco->bhwo", unfold(x, 3), conv.kernel[...]) + conv.bias[...]
    assert relative_error(jax.jit(Conv.__call__)(conv, Framed(x)).values, expected) < 2e-5


def test_encoding_in_strips_changes_nothing(monkeypatch):
    monkeypatch.setitem(LAYOUTS, "small", Layout((2, 3, 1, 1, 1), (4, 4, 4, 4, 4)))
    whole = jax.jit(lambda: Encoder("small", nnx.Rngs(jax.random.key(0, impl="unsafe_rbg"))))()
    in_strips = nnx.clone(whole)
    in_strips.tune_for_cpu()
    pixels = np.random.default_rng(0).random((1, 256, 640, 3), np.float32)
    encode = jax.jit(lambda encoder, x: encoder.levels(x)["relu3_1"].values)
    # The picture ends with the array, with a strip, and just before and after one.
    for rows in (256, 224, 223, 225, 193):
        picture = Framed(pixels, np.int32([rows, 640]))
        ours, expected = (encode(x, picture)[:, : -(-rows // 4)] for x in (in_strips, whole))
        assert relative_error(ours, np.asarray(expected)) < 1e-5


@pytest.mark.parametrize("block_scores", [1, 2**22])
@pytest.mark.parametrize("size", [1, 3, 5])
def test_attention_is_the_unfolded_formula(size, block_scores, monkeypatch):
    monkeypatch.setattr(attention, "BLOCK_SCORES", block_scores)
    rng = np.random.default_rng(size)
    queries, keys, values = (rng.normal(size=(2, *s, 4)) for s in ((11, 5), (6, 7), (6, 7)))
    scales = rng.uniform(0.2, 1, (size, size))

    patches = [(unfold(x, size) * scales).reshape(2, -1, 4 * size**2) for x in (queries, keys)]
    scores = patches[0] @ patches[1].swapaxes(1, 2)
    weights = softmax(scores, -1)
    reassembled, confidence = jax.jit(lambda *x: attention.patch_attention(*x))(
        reflected(queries, size), reflected(keys, size), values, scales.ravel()
    )
    expected = weights @ values.reshape(2, -1, 4)
    assert relative_error(reassembled, expected.reshape(2, 11, 5, 4)) < 1e-5
    assert relative_error(confidence, (scores * weights).sum(-1).reshape(2, 11, 5)) < 1e-5


def test_attention_takes_nothing_from_invalid_positions():
    maps = 30 * np.random.default_rng(0).normal(size=(1, 6, 6, 8))
    valid = np.float32(np.indices((1, 4, 4))[2] < 2)
    values = np.where(valid, 1.0, 100.0)[..., None]
    reassembled, _ = jax.jit(attention.patch_attention)(maps, maps, values, np.full(9, 0.5), valid)
    np.testing.assert_allclose(reassembled, 1, 1e-4)


def test_moments_are_those_of_the_valid_positions():
    rng = np.random.default_rng(0)
    x, valid = rng.normal(size=(1, 5, 6, 3)), rng.random((1, 5, 6)) < 0.5
    mean, deviation = moments(jnp.asarray(x), jnp.float32(valid))
    np.testing.assert_allclose(mean.ravel(), x[valid].mean(0), 1e-5)
    np.testing.assert_allclose(deviation.ravel(), np.sqrt(x[valid].var(0, ddof=1) + 1e-5), 1e-5)
    assert moments(jnp.ones((1, 1, 1, 1))).deviation == pytest.approx(1e-5**0.5)


@pytest.mark.parametrize("last", [False, True])
def test_upsampling_leaves_no_mesh_on_a_flat_map(last):
    stage = ResidualStage(4, 0, 3, "pytorch", nnx.Rngs(0), last)
    stage.up.bias[...] = jnp.arange(12.0)
    assert (
        np.ptp(np.asarray(stage(Framed(jnp.ones((1, 4, 4, 4)))).values), axis=(1, 2)).max() < 1e-5
    )


def test_the_slim_encoder_sees_faint_shapes_like_bold_ones():
    stripes = np.float32(np.indices((1, 32, 32, 3))[2] % 4 < 2) - 0.5
    faint, bold, flat = (
        _local_contrast(Framed(jnp.asarray(0.5 + x * stripes)), 8) for x in (0.2, 1, 0)
    )
    assert relative_error(bold, 2 * stripes[..., :1]) < 0.03
    assert relative_error(faint, bold) < 0.1 and np.abs(flat).max() < 1e-4


@pytest.mark.slow
def test_dinov2_matches_transformers():
    expected = np.load(GOLDEN / "dinov2.npz")
    with jax.default_matmul_precision("highest"):
        tokens = jax.jit(lambda dino, x: dino(x))(load_dino(), expected["image"][None] / 255)
    assert relative_error(tokens[-1, 0, ..., :16], expected["last"]) < 1e-4
    assert relative_error(tokens[6, 0, ..., :16], expected["middle"]) < 1e-4


def test_transport_gives_the_targets_mean_and_covariance_by_the_shortest_way(monkeypatch):
    monkeypatch.setattr(transport, "VARIANCE_FLOOR", 1e-5)
    rng = np.random.default_rng(0)
    x, target = (rng.normal(size=(1, 20, 20, 4)) @ rng.normal(size=(4, 4)) + i for i in (1, 5))
    valid = rng.random((1, 20, 20)) < 0.7
    moved = np.asarray(jax.jit(transport.transport)(x, np.float32(valid), target, None))[valid]
    have, want = (np.cov(y.T, bias=True) for y in (x[valid], target.reshape(-1, 4)))
    assert relative_error(moved.mean(0), target.mean((0, 1, 2))) < 1e-4
    assert relative_error(np.cov(moved.T, bias=True), want) < 1e-2
    # No way is shorter than the Fréchet distance.
    shortest = np.trace(have + want - 2 * sqrtm(have @ want).real)
    assert (moved - x[valid]).var(0).sum() == pytest.approx(shortest, rel=1e-2)


@pytest.mark.parametrize("side", [1, 2, 6])
def test_transports_gradient_is_the_finite_difference_even_with_few_positions(side):
    x, target = np.random.default_rng(side).normal(size=(2, 1, side, side, 8)).astype(np.float32)
    move = jax.jit(lambda x, target: transport.transport(x, None, target, None))
    check_grads(move, (x, target), order=1, modes=["rev"], eps=1e-2, rtol=2e-2, atol=2e-2)

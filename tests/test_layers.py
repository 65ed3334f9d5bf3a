import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st

from sarjax.models.layers import Dense
from sarjax.models.norm import BatchNorm, Training
from sarjax.models.resnet import ResNet18
from sarjax.ops import convolution as ops
from sarjax.ops import precision, products
from sarjax.ops.conv_pool import conv_pool_stack, plain_stack
from sarjax.ops.pooling import fast_max_pool, max_pool, plain_max_pool

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def assert_same_value_and_gradients(ours, theirs, *arguments):
    cotangent = normal(*jax.eval_shape(theirs, *arguments).shape)

    def results(function):
        value, pull_back = jax.vjp(function, *arguments)
        return function(*arguments), value, *pull_back(cotangent)  # a layer may predict by other code

    for a, b in zip(jax.jit(lambda: results(ours))(), jax.jit(lambda: results(theirs))(), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5 * abs(b).max())


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(
    ("shape", "size", "stride"),
    [
        ((8, 8, 12), (3, 3), 1),  # large enough for Winograd
        ((128, 2, 2), (3, 3), 1),
        ((2, 5, 6), (3, 3), 2),
        ((2, 9, 8), (7, 7), 2),
        ((2, 2, 2), (5, 5), 1),  # most taps see only padding
        ((2, 2, 2), (3, 3), 2),
        ((2, 1, 1), (3, 3), 1),
        ((2, 4, 4), (1, 1), 2),
        ((2, 1, 9), (1, 3), 1),
    ],
)
def test_fast_convolution_matches_xla(shape, size, stride, depthwise):
    fast, plain = (lambda x, w, f=f: f(x, w, stride) for f in (ops.fast_convolve, ops.plain_convolve))
    assert_same_value_and_gradients(fast, plain, normal(*shape, 3), normal(*size, 3, *[4][depthwise:]))


@pytest.mark.parametrize(("shape", "size"), [((8, 6), (3, 3)), ((4, 6), (2, 2)), ((1, 8), (1, 2))])
def test_fast_pooling_matches_xla_with_ties(shape, size):
    fast, plain = (lambda x, f=f: f(jax.nn.relu(x), size) for f in (fast_max_pool, plain_max_pool))
    assert_same_value_and_gradients(fast, plain, normal(2, *shape, 3).round())


@settings(max_examples=10)
@given(st.integers(3, 13), st.integers(3, 13), st.integers(1, 3), st.integers(1, 2))
def test_every_kernel_takes_any_shape(height, width, size, stride):
    x = normal(2, height, width, 3)

    def stack(convolve, pool, stages):
        def run(x, kernel, first):
            pooled = pool(jax.nn.relu(convolve(x, kernel, stride)), (3, 3))
            return pooled.sum((1, 2)) + stages(x, [(first, np.zeros(3, np.float32))]).sum((1, 2))

        return run

    ours = stack(ops.convolve, max_pool, conv_pool_stack)
    theirs = stack(ops.plain_convolve, plain_max_pool, plain_stack)
    assert_same_value_and_gradients(ours, theirs, x, normal(size, size, 3, 3), normal(3, 3, 3, 3))


def test_a_resnet_takes_54_pixels():
    network = ResNet18(rngs=nnx.Rngs(0))
    assert nnx.eval_shape(lambda network: network(normal(2, 54, 54)), network).shape == (2, 512)


@pytest.mark.parametrize("rows", [8, 40])
def test_dense_matches_a_plain_product(rows):
    x = normal(rows, 600)
    layer = Dense(600, 250, rngs=nnx.Rngs(0))
    structure = jax.tree.structure(layer)

    def ours(x, bias, kernel):
        return structure.unflatten([bias, kernel])(x)

    assert_same_value_and_gradients(ours, lambda x, b, w: x @ w + b[None], x, normal(250), normal(600, 250))


def test_batch_norm_matches_flax_and_ignores_padding():
    x = 2 + 3 * normal(6, 2, 2, 4)
    weights = np.float32([0.25] * 4 + [0] * 2)
    x[4:] = 100

    def apply(norm, scale, bias, *arguments):
        norm.scale[...] = scale
        norm.bias[...] = bias
        return norm(*arguments)[:4]

    def ours(x, *affine):
        return apply(BatchNorm(4), *affine, x, Training(weights, None))

    def flax(x, *affine):
        return apply(nnx.BatchNorm(4, use_fast_variance=False, rngs=nnx.Rngs(0)), *affine, x[:4])

    assert_same_value_and_gradients(ours, flax, x, normal(4), normal(4))


def test_running_statistics_are_right_from_the_first_batch_and_follow_later_ones():
    norm = BatchNorm(4)
    x = 5 + 0.01 * normal(8, 4)
    training = Training(np.full(8, 1 / 8), None)
    trained = norm(x, training)
    np.testing.assert_allclose(norm(x[:1]), trained[:1], atol=1e-3)
    for _ in range(120):
        trained = norm(100 * (x - 5), training)
    np.testing.assert_allclose(norm(100 * (x - 5)), trained, atol=1e-3)


@pytest.mark.parametrize("hardware", {False, precision.has_bfloat16()})
@pytest.mark.parametrize("rows", [40, 700])
def test_a_mixed_product_is_a_float32_sum_of_rounded_terms(rows, hardware, monkeypatch):
    def rounded(x):
        return np.asarray(x).astype(jnp.bfloat16).astype(np.float32)

    monkeypatch.setattr(products, "has_bfloat16", lambda: hardware)
    x, kernel, grad = normal(rows, 600), normal(600, 250), normal(rows, 250)

    def both(x, kernel, grad):
        y, pull_back = jax.vjp(products.matmul, x, kernel)
        return y, *pull_back(grad)

    with precision.in_precision("bfloat16"):
        found = jax.jit(both)(x, kernel, grad)
    assert abs(found[0] - x @ kernel).mean() > 0.02
    x, kernel, grad = map(rounded, (x, kernel, grad))
    for ours, expected in zip(found, (x @ kernel, grad @ kernel.T, x.T @ grad), strict=True):
        assert ours.dtype == np.float32 and abs(ours - expected).mean() < 1e-3  # ties may round either way

from itertools import pairwise

import jax
import numpy as np
import pytest
from flax import nnx

from sarjax.models.pretext_cnn import PretextNetwork
from sarjax.ops.conv_pool import fast_stack, plain_stack


def count(module):
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(module, nnx.Param)))


def test_table_2():
    network = PretextNetwork(9, rngs=nnx.Rngs(0))
    stages = [(k[...], b[...]) for k, b in zip(network.encoder.kernels, network.encoder.biases, strict=True)]
    images = np.zeros((1, 64, 64, 1), np.float32)
    shapes = [jax.eval_shape(fast_stack, images, stages[:depth]).shape[1:] for depth in (1, 2, 3, 4)]
    assert shapes == [(32, 32, 16), (16, 16, 32), (8, 8, 64), (4, 4, 128)]
    assert [k.shape for k, _ in stages] == [(3, 3, 1, 16), (3, 3, 16, 32), (3, 3, 32, 64), (3, 3, 64, 128)]
    dense = [layer.kernel.shape for layer in network.classifier.layers]
    assert dense == [(2048, 1000), (1000, 500), (500, 250), (250, 9)]
    assert (count(network.encoder), count(network)) == (97_152, 2_774_161)
    assert nnx.eval_shape(lambda net: net(images[..., 0]), network).shape == (1, 9)


def noise(rng, shape):
    return rng.standard_normal(shape)


def flat_patches(rng, shape):
    """Constant blocks, half of them zero, as in saturated or blank parts of a chip: full of exact ties."""
    coarse = rng.integers(0, 2, (shape[0], 4, 4, 1)) * rng.random((shape[0], 4, 4, shape[3]))
    return np.kron(coarse, np.ones((1, shape[1] // 4, shape[2] // 4, 1)))


def small_integers(rng, shape):
    """With integer kernels, different patches tie too, so the kernel's gradient shows which one won."""
    return rng.integers(-1, 2, shape)


@pytest.mark.parametrize(
    ("shape", "widths", "images", "weights", "bias"),
    [
        ((2, 32, 32, 1), (4, 8, 6), noise, noise, 0.1),
        ((11, 8, 16, 3), (5,), noise, noise, 0.1),  # a partial chunk, and not square
        ((2, 32, 32, 1), (4, 8), flat_patches, noise, 0.1),
        ((2, 32, 32, 4), (8,), flat_patches, noise, 0),
        ((3, 16, 16, 1), (4, 4), small_integers, small_integers, 0),
    ],
)
def test_fast_layers_match_plain_ones_in_value_and_gradient(shape, widths, images, weights, bias):
    rng = np.random.default_rng(0)
    stages = [(weights(rng, (3, 3, a, b)), bias * noise(rng, b)) for a, b in pairwise((shape[3], *widths))]
    arguments = jax.tree.map(np.float32, (images(rng, shape), stages))
    cotangent = np.float32(noise(rng, jax.eval_shape(plain_stack, *arguments).shape))

    def results(stack):
        value, pull_back = jax.vjp(stack, *arguments)
        return jax.tree.leaves((stack(*arguments), value, pull_back(cotangent)))

    with jax.default_device(jax.devices("cpu")[0]):
        fast, plain = (jax.jit(results, static_argnums=0)(stack) for stack in (fast_stack, plain_stack))
    for ours, theirs in zip(fast, plain, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * abs(theirs).max())

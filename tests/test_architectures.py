"""Each network in its standard form has the published number of parameters."""

from functools import partial

import jax
import numpy as np
import pytest
from flax import nnx
from test_pretext_network import count

from sarjax.methods.simclr import SimclrNetwork
from sarjax.models import layers
from sarjax.models.cnn_1d import Cnn1d
from sarjax.models.efficientnet import EfficientNet
from sarjax.models.layers import WithLogits, depth_to_space
from sarjax.models.mobilenet import MobileNet
from sarjax.models.resnet import ResNet18
from sarjax.models.unet import UNet
from sarjax.ops import convolution


@pytest.mark.parametrize(
    ("body", "parameters"),
    [
        (partial(ResNet18, 3), 11_689_512),
        (partial(MobileNet, 3, 2, 1.0), 4_231_976),
        (partial(MobileNet, 3, 2, 0.75), 2_585_560),
        (partial(MobileNet, 3, 2, 0.5), 1_331_592),
        (partial(MobileNet, 3, 2, 0.25), 470_072),
        (partial(EfficientNet, 3, 2, 0), 5_288_548),
        (partial(EfficientNet, 3, 2, 1), 7_794_184),
        (partial(EfficientNet, 3, 2, 2), 9_109_994),
        (partial(EfficientNet, 3, 2, 3), 12_233_232),
    ],
)
def test_imagenet_forms(body, parameters, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        layers, "convolve", lambda *a: (sizes.append(a[0].shape[1]), convolution.plain_convolve(*a))[1]
    )
    network = WithLogits(body(rngs=nnx.Rngs(0)), 1000, rngs=nnx.Rngs(0))
    assert count(network) == parameters
    assert jax.eval_shape(lambda x: network(x), np.zeros((1, 224, 224, 3), np.float32)).shape == (1, 1000)
    assert min(sizes) == 7  # five halvings in all


def test_unet_is_the_standard_one_with_batch_norm():
    assert count(UNet(3, 64, rngs=nnx.Rngs(0))) == 31_037_698 - 130  # less its two-class output layer


def test_unet_features_pass_through_decoder_and_skips():
    network = UNet(2, 4, rngs=nnx.Rngs(0))
    x = np.random.default_rng(0).random((2, 16, 16, 2), np.float32)
    run = nnx.jit(lambda network: network(x))
    network.up[-1].kernel[...] *= 0  # only the top skip connection now reaches the decoder's output
    decoded = run(network)[:, 64:]
    assert decoded.shape == (2, 4) and not np.allclose(decoded[0], decoded[1])


def test_cnn_is_table_2_in_one_dimension():
    network = Cnn1d(2048, rngs=nnx.Rngs(0))
    assert [k.shape for k in network.kernels] == [
        (1, 3, 1, 16),
        (1, 3, 16, 32),
        (1, 3, 32, 64),
        (1, 3, 64, 128),
    ]
    assert [layer.kernel.shape for layer in network.dense.layers] == [(16384, 1000), (1000, 500), (500, 250)]


def test_simclr_is_a_one_channel_resnet_and_its_projection():
    network = SimclrNetwork(rngs=nnx.Rngs(0))
    assert count(network.encoder) == 11_689_512 - 513_000 - 2 * 7 * 7 * 64
    assert count(network) - count(network.encoder) == 513 * 2048 + 2 * 2048 + 2049 * 128


def test_depth_to_space_keeps_each_cell_in_its_place():
    image = depth_to_space(np.arange(2048).reshape(1, 4, 4, 128), 4)
    assert image.shape == (1, 16, 16, 8)
    np.testing.assert_array_equal(image[0, 4:8, 8:12].ravel(), 6 * 128 + np.arange(128))

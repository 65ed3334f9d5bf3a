"""The neural heads' networks: how each takes a feature vector, and how its weights start."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.models.cnn_1d import Cnn1d
from sarjax.models.efficientnet import EfficientNet
from sarjax.models.gan import Gan
from sarjax.models.layers import WithLogits, depth_to_space, glorot, zeros
from sarjax.models.mobilenet import MobileNet
from sarjax.models.norm import BatchNorm, Training
from sarjax.models.resnet import ResNet18
from sarjax.models.unet import UNet
from sarjax.training.classification import Adversarial, Classification, Probe
from sarjax.training.step import Objective

FEATURE_DROPOUT = 0.15


class Unfolded(nnx.Module):
    """Gives feature vectors to an image network: a 4×4×128 map becomes 16×16×8, by depth to space."""

    def __init__(self, length: int, body: Callable[..., Any], *, rngs: nnx.Rngs) -> None:
        self.image_network = body(-(-length // 256), rngs=rngs)
        self.features = self.image_network.features

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        if training is not None:
            keys = jax.vmap(partial(jax.random.fold_in, data=1))(training.keys)  # apart from the body's own
            draws = jax.vmap(partial(jax.random.uniform, shape=x.shape[1:]))(keys)
            x = x * (draws >= FEATURE_DROPOUT) / (1 - FEATURE_DROPOUT)
        x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % 256)))
        return self.image_network(depth_to_space(x.reshape(len(x), 4, 4, -1), 4), training)


class LinearProbe(nnx.Module):
    """A dense layer on standardised vectors, scaled to a length of about 8 to keep SGD at 0.1 stable."""

    def __init__(self, features: int, classes: int, *, rngs: nnx.Rngs) -> None:
        # Classes first: XLA is several times slower on a CPU when a product's last axis is this short.
        self.kernel = nnx.Param(glorot(rngs.params(), (classes, features)))
        self.bias = nnx.Param(zeros(rngs.params(), (classes, 1)))

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        return (8 / x.shape[1] ** 0.5 * (self.kernel[...] @ x.T) + self.bias[...]).T


class Architecture(NamedTuple):
    build: Callable[..., nnx.Module]  # (features, classes, *, rngs)
    objective: Objective = Classification()


def _cnn(features: int, classes: int, *, rngs: nnx.Rngs) -> nnx.Module:
    return WithLogits(Cnn1d(features, rngs=rngs), classes, rngs=rngs)


def _on_images(body: Callable[..., Any], shift: float, **settings: Any) -> Architecture:
    """An image network on unfolded features, with weights that start it close to linear.

    From the usual start, batch norm over eight examples of one or two pixels makes a deep network chaotic,
    and it never learns. So each batch norm's bias starts at `shift`, in the linear part of its activation,
    and the output layer starts at zero.
    """

    def build(features: int, classes: int, *, rngs: nnx.Rngs) -> nnx.Module:
        network = WithLogits(Unfolded(features, partial(body, **settings), rngs=rngs), classes, rngs=rngs)
        network.logits.kernel.set_value(zeros(rngs.params(), network.logits.kernel.shape))
        for _, norm in nnx.iter_modules(network):
            if isinstance(norm, BatchNorm):
                # In proportion to the scale, so that a residual branch stays at zero.
                norm.bias.set_value(jax.device_put(shift * np.asarray(norm.scale.get_value())))
                norm.momentum = 0.5  # heads average these statistics with their weights: they must not lag
        return network

    return Architecture(build)


ARCHITECTURES = {
    "cnn": Architecture(_cnn),
    "resnet18": _on_images(ResNet18, shift=1, stem_stride=2),
    "unet": _on_images(UNet, shift=1),
    "gan": Architecture(Gan, Adversarial()),
    **{
        f"mobilenet_{w:03d}": _on_images(MobileNet, shift=2, stem_stride=1, width=w / 100)
        for w in (100, 75, 50, 25)
    },
    **{f"efficientnet_b{b}": _on_images(EfficientNet, shift=2, stem_stride=1, variant=b) for b in range(4)},
    "linear": Architecture(LinearProbe, Probe()),
}

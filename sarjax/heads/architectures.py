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
from sarjax.models.layers import Classifier, ConvNorm, depth_to_space
from sarjax.models.mobilenet import MobileNet
from sarjax.models.norm import Training
from sarjax.models.resnet import ResNet18
from sarjax.models.unet import UNet
from sarjax.training.classification import Adversarial, Classification, Probe
from sarjax.training.step import Objective


class Unfolded(nnx.Module):
    """Gives feature vectors to an image network: a 4×4×128 map becomes 16×16×8, by depth to space."""

    def __init__(self, length: int, body: Callable[..., Any], dropout: float, *, rngs: nnx.Rngs) -> None:
        self.dropout = dropout
        self.image_network = body(-(-length // 256), rngs=rngs)
        self.features = self.image_network.features

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        if training is not None and self.dropout:
            draws = jax.vmap(lambda key: jax.random.uniform(jax.random.fold_in(key, 1), x.shape[1:]))(
                training.keys
            )
            x = x * (draws >= self.dropout) / (1 - self.dropout)
        x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % 256)))
        return self.image_network(depth_to_space(x.reshape(len(x), 4, 4, -1), 4), training)


class Rescaled(nnx.Module):
    """Brings standardised vectors to a length of about eight: at their own, SGD at 0.1 overshoots."""

    def __init__(self, length: int, *, rngs: nnx.Rngs) -> None:
        self.features = length

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        return x * (8 / self.features**0.5)


class Architecture(NamedTuple):
    build: Callable[..., nnx.Module]  # (features, classes, *, rngs)
    objective: Objective = Classification()


def _on_vectors(body: Callable[..., Any]) -> Callable[..., nnx.Module]:
    return lambda features, classes, *, rngs: Classifier(body(features, rngs=rngs), classes, rngs=rngs)


def _on_images(
    body: Callable[..., Any], shift: float, gain: float = 0.3, drop: float = 0.0, **settings: Any
) -> Architecture:
    """An image network on unfolded features, with weights that start it close to linear.

    From the usual start, batch norm over eight examples of one or two pixels makes a deep network chaotic,
    and it never learns. So each batch norm's bias starts at `shift`, in the linear part of its activation,
    kernels start smaller, and the output layer starts at zero.
    """

    def build(features: int, classes: int, *, rngs: nnx.Rngs) -> nnx.Module:
        network = Classifier(
            Unfolded(features, partial(body, **settings), drop, rngs=rngs), classes, rngs=rngs
        )
        for _, layer in nnx.iter_modules(network):
            if isinstance(layer, ConvNorm):
                _assign(layer.kernel, gain, layer.kernel)
                _assign(layer.norm.bias, shift, layer.norm.scale)  # a residual branch stays at zero
                layer.norm.momentum = 0.5  # heads average these with their weights: they must not lag them
        _assign(network.logits.kernel, 0, network.logits.kernel)
        return network

    return Architecture(build)


def _assign(target: nnx.Param, factor: float, source: nnx.Param) -> None:
    target.set_value(jax.device_put(factor * np.asarray(source.get_value())))  # in NumPy: nothing to compile


ARCHITECTURES = {
    "cnn": Architecture(_on_vectors(Cnn1d)),
    "resnet18": _on_images(ResNet18, shift=1, stem_stride=2),
    "unet": _on_images(UNet, shift=1),
    "gan": Architecture(Gan, Adversarial()),
    **{
        f"mobilenet_{w:03d}": _on_images(MobileNet, shift=2, stem_stride=1, width=w / 100)
        for w in (100, 75, 50, 25)
    },
    **{f"efficientnet_b{b}": _on_images(EfficientNet, shift=2, stem_stride=1, variant=b) for b in range(4)},
    "linear": Architecture(_on_vectors(Rescaled), Probe()),
}

"""Layers and initialisers that the architectures share."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.models.norm import BatchNorm, Training
from sarjax.ops.convolution import convolve
from sarjax.ops.products import matmul


def glorot(key: jax.Array, shape: Sequence[int], dtype: Any = np.float32) -> jax.Array:
    """Glorot-uniform weights of shape (..., in, out)."""
    return uniform(key, shape, math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1]))), dtype)


def uniform(key: jax.Array, shape: Sequence[int], limit: float, dtype: Any = np.float32) -> jax.Array:
    """Weights within ±limit. NumPy draws them, because JAX would compile a generator for every shape."""
    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    return jax.device_put((rng.random(shape, np.float32) * 2 * limit - limit).astype(dtype))


def zeros(key: jax.Array, shape: Sequence[int], dtype: Any = np.float32) -> jax.Array:
    """Zeros, made without compiling anything."""
    return jax.device_put(np.zeros(shape, dtype))


class Dense(nnx.Module):
    """(N, inputs) to (N, outputs)."""

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(glorot(rngs.params(), (inputs, outputs)))
        self.bias = nnx.Param(zeros(rngs.params(), (outputs,)))

    def __call__(self, x: jax.Array) -> jax.Array:
        return matmul(x, self.kernel[...]) + self.bias[...][None]


class Mlp(nnx.Module):
    """Dense layers of the given sizes, input first, with ReLU between them."""

    def __init__(self, sizes: Sequence[int], *, rngs: nnx.Rngs) -> None:
        self.layers = nnx.List([Dense(a, b, rngs=rngs) for a, b in pairwise(sizes)])

    def __call__(self, x: jax.Array) -> jax.Array:
        *hidden, last = self.layers
        for layer in hidden:
            x = jax.nn.relu(layer(x))
        return last(x)


class ConvNorm(nnx.Module):
    """A convolution with He's initialisation and no bias, then batch norm. No `outputs` means depthwise."""

    def __init__(
        self,
        inputs: int,
        outputs: int | None,
        size: int,
        stride: int = 1,
        *,
        scale: float = 1.0,
        rngs: nnx.Rngs,
    ) -> None:
        shape = (size, size, inputs) if outputs is None else (size, size, inputs, outputs)
        self.kernel = nnx.Param(uniform(rngs.params(), shape, math.sqrt(6 / math.prod(shape[:-1]))))
        self.norm = BatchNorm(shape[-1], scale=scale)
        self.stride = stride

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        return self.norm(convolve(x, self.kernel[...], self.stride), training)


class WithLogits(nnx.Module):
    """A body that gives `body.features` numbers for each example, and a dense layer that gives logits."""

    def __init__(self, body: Any, classes: int, *, rngs: nnx.Rngs) -> None:
        self.body = body
        self.logits = Dense(body.features, classes, rngs=rngs)

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        return self.logits(self.body(x, training))


def depth_to_space(x: jax.Array, factor: int) -> jax.Array:
    """(N, H, W, factor² × C) to (N, factor × H, factor × W, C)."""
    count, height, width, _ = x.shape
    blocks = x.reshape(count, height, width, factor, factor, -1)
    return jnp.swapaxes(blocks, 2, 3).reshape(count, height * factor, width * factor, -1)

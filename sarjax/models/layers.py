"""Layers and initialisers that the architectures share."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
import numpy as np
from flax import nnx


def glorot(key: jax.Array, shape: Sequence[int], dtype: Any = np.float32) -> jax.Array:
    """Glorot-uniform weights of shape (..., in, out).

    NumPy draws them, because JAX would compile a generator for every shape.
    """
    limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    return jax.device_put((rng.random(shape, np.float32) * 2 * limit - limit).astype(dtype))


def zeros(key: jax.Array, shape: Sequence[int], dtype: Any = np.float32) -> jax.Array:
    """Zeros, made without compiling anything."""
    return jax.device_put(np.zeros(shape, dtype))


def dense(inputs: int, outputs: int, *, rngs: nnx.Rngs) -> nnx.Linear:
    return nnx.Linear(inputs, outputs, kernel_init=glorot, bias_init=zeros, rngs=rngs)


class Mlp(nnx.Module):
    """Dense layers of the given sizes, input first, with ReLU between them."""

    def __init__(self, sizes: Sequence[int], *, rngs: nnx.Rngs) -> None:
        self.layers = nnx.List([dense(a, b, rngs=rngs) for a, b in pairwise(sizes)])

    def __call__(self, x: jax.Array) -> jax.Array:
        *hidden, last = self.layers
        for layer in hidden:
            x = jax.nn.relu(layer(x))
        return last(x)

"""Batch normalisation that ignores padding."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax

EPSILON = 1e-5


class Training(NamedTuple):
    """What a network needs in order to train. Called without it, a network predicts."""

    weights: jax.Array  # (N,): equal and summing to one over real examples, zero for padding
    keys: jax.Array  # (N,) random keys


class BatchNorm(nnx.Module):
    """Normalises the last axis: by the real examples of the batch in training, else by running averages."""

    def __init__(self, channels: int, *, scale: float = 1.0) -> None:
        self.momentum = 0.9
        self.scale = nnx.Param(jax.device_put(np.full(channels, scale, np.float32)))
        self.bias = nnx.Param(jax.device_put(np.zeros(channels, np.float32)))
        # Rows: the mean, the variance, and the number of batches seen.
        self.running = nnx.BatchStat(
            jax.device_put(np.repeat([[0], [1], [0]], channels, 1).astype(np.float32))
        )

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        rows = x.reshape(-1, x.shape[-1])
        running = self.running[...]
        scale = self.scale[...][None]
        bias = self.bias[...][None]
        if training is None:
            return ((rows - running[:1]) * (scale * lax.rsqrt(running[1:2] + EPSILON)) + bias).reshape(
                x.shape
            )
        pixels = len(rows) // len(x)
        y, moments = _normalise(rows, scale, bias, jnp.repeat(training.weights / pixels, pixels)[:, None])
        # A plain mean at first, so that the initial values never count, however short the training.
        seen = running[2:] + 1
        averaged = running[:2] + jnp.maximum(1 / seen, 1 - self.momentum) * (
            lax.stop_gradient(moments) - running[:2]
        )
        self.running[...] = jnp.concatenate([averaged, seen])
        return y.reshape(x.shape)


def _forward(x: jax.Array, scale: jax.Array, bias: jax.Array, weights: jax.Array) -> tuple[tuple, tuple]:
    mean = (x * weights).sum(0, keepdims=True)
    variance = (jnp.square(x - mean) * weights).sum(0, keepdims=True)
    inverse = lax.rsqrt(variance + EPSILON)
    y = (x - mean) * (scale * inverse) + bias
    return (y, jnp.concatenate([mean, variance])), (x, mean, inverse, scale, weights)


def _backward(kept: tuple, grads: tuple) -> tuple:
    """Written out, it takes two passes over the batch where differentiating `_forward` takes five."""
    x, mean, inverse, scale, weights = kept
    grad, _ = grads
    unit = (x - mean) * inverse
    bias_grad = grad.sum(0, keepdims=True)
    scale_grad = (grad * unit).sum(0, keepdims=True)
    return scale * inverse * (grad - weights * (bias_grad + unit * scale_grad)), scale_grad, bias_grad, None


_normalise = jax.custom_vjp(lambda *arguments: _forward(*arguments)[0])
_normalise.defvjp(_forward, _backward)

"""Table 2's network with one-dimensional convolutions and pooling, for feature vectors."""

from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.models.layers import Mlp, glorot, zeros
from sarjax.models.norm import Training
from sarjax.models.pretext_cnn import CHANNELS, HIDDEN
from sarjax.ops.convolution import convolve
from sarjax.ops.pooling import max_pool

LIMIT = 2.0  # standard deviations


class Cnn1d(nnx.Module):
    """(N, length) to (N, 250)."""

    features = HIDDEN[-1]

    def __init__(self, length: int, *, rngs: nnx.Rngs) -> None:
        self.kernels = nnx.List([nnx.Param(glorot(rngs.params(), (1, 3, *io))) for io in pairwise(CHANNELS)])
        self.biases = nnx.List([nnx.Param(zeros(rngs.params(), (out,))) for out in CHANNELS[1:]])
        self.dense = Mlp((-(-length // 16) * CHANNELS[-1], *HIDDEN), rngs=rngs)

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        x = LIMIT * jnp.tanh(x / LIMIT)  # a rarely active feature, once standardised, would win every pooling
        x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % 16)))[:, None, :, None]
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            x = max_pool(jax.nn.relu(convolve(x, kernel[...]) + bias[...][None, None, None]), (1, 2))
        x -= x.mean(2, keepdims=True)  # on thousands of positive inputs, Adam's first steps kill dense units
        return jax.nn.relu(self.dense(x.reshape(len(x), -1)))

"""The paper's pretext network (Table 2)."""

from itertools import pairwise

import jax
from flax import nnx

from sarjax.models.layers import Mlp, glorot, zeros
from sarjax.ops.conv_pool import conv_pool_stack

CHANNELS = (1, 16, 32, 64, 128)
FEATURES = 2048
HIDDEN = (1000, 500, 250)


class PretextEncoder(nnx.Module):
    """Four convolution and pooling stages: (N, 64, 64) chips to (N, 2048), a flattened 4×4×128 map."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.kernels = nnx.List([nnx.Param(glorot(rngs.params(), (3, 3, *io))) for io in pairwise(CHANNELS)])
        self.biases = nnx.List([nnx.Param(zeros(rngs.params(), (out,))) for out in CHANNELS[1:]])

    def __call__(self, chips: jax.Array) -> jax.Array:
        stages = [(kernel[...], bias[...]) for kernel, bias in zip(self.kernels, self.biases, strict=True)]
        return conv_pool_stack(chips[..., None], stages).reshape(len(chips), -1)


class PretextNetwork(nnx.Module):
    """The encoder and its dense classifier: (N, 64, 64) views to one logit for each task."""

    def __init__(self, tasks: int, *, rngs: nnx.Rngs) -> None:
        self.encoder = PretextEncoder(rngs=rngs)
        self.classifier = Mlp((FEATURES, *HIDDEN, tasks), rngs=rngs)

    def __call__(self, views: jax.Array) -> jax.Array:
        return self.classifier(self.encoder(views))

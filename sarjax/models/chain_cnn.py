"""The small network that `chain` trains on the labels it has spread."""

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.matching.registration import smooth
from sarjax.models.layers import ConvNorm, Dense
from sarjax.models.norm import BatchNorm, Training

SPECKLE_BLUR = 0.8  # pixels
PATCH = 2
STAGES = ((32, 2), (64, 2), (64, 1), (128, 2))  # channels, stride
EMBEDDING = 128


class ChainCnn(nnx.Module):
    """(N, side, side) images to (N, classes) logits and (N, EMBEDDING) features."""

    def __init__(self, side: int, classes: int, standardises: bool = True, *, rngs: nnx.Rngs) -> None:
        self.standardises = standardises  # so that speckle and the contrast with the ground cannot mislead
        self.stages: nnx.List[ConvNorm] = nnx.List([])
        channels = PATCH**2
        side = side // PATCH
        for outputs, stride in STAGES:
            self.stages.append(ConvNorm(channels, outputs, 3, stride, rngs=rngs))
            channels = outputs
            side = -(-side // stride)
        self.embed = Dense(side * side * channels, EMBEDDING, rngs=rngs)
        self.norm = BatchNorm(EMBEDDING)
        self.logits = Dense(EMBEDDING, classes, rngs=rngs)

    def __call__(self, images: jax.Array, training: Training | None = None) -> tuple[jax.Array, jax.Array]:
        if self.standardises:
            images = jax.nn.standardize(smooth(images, SPECKLE_BLUR), (1, 2), epsilon=1e-4)
        # Patches become channels: a convolution over one channel is slow on a CPU.
        count = len(images)
        side = images.shape[1] // PATCH
        x = jnp.swapaxes(images.reshape(count, side, PATCH, side, PATCH), 2, 3).reshape(count, side, side, -1)
        for stage in self.stages:
            x = jax.nn.relu(stage(x, training))
        features = jax.nn.relu(self.norm(self.embed(x.reshape(count, -1)), training))
        return self.logits(features), features

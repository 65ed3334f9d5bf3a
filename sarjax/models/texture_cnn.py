"""The small network that `auto` trains with no labels."""

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.models.layers import ConvNorm, Mlp
from sarjax.models.norm import Training
from sarjax.ops.convolution import plain_convolve

PATCH = 2
STAGES = ((32, 1), (48, 2), (64, 1), (128, 2))  # channels, stride
FEATURES = STAGES[-1][0]
PROJECTION = (FEATURES, 128, 64)


class TextureCnn(nnx.Module):
    """(N, H, W) images of any size to (N, FEATURES), the means of its last map."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.stages: nnx.List[ConvNorm] = nnx.List([])
        channels = PATCH**2
        for outputs, stride in STAGES:
            self.stages.append(ConvNorm(channels, outputs, 3, stride, rngs=rngs))
            channels = outputs
        self.projection = Mlp(PROJECTION, rngs=rngs)  # for the contrastive loss alone

    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        # Patches become channels: a convolution over one channel is slow on a CPU.
        count = len(images)
        rows, columns = (length // PATCH for length in images.shape[1:])
        patches = images[:, : rows * PATCH, : columns * PATCH].reshape(count, rows, PATCH, columns, PATCH)
        x = jnp.swapaxes(patches, 2, 3).reshape(count, rows, columns, -1)
        for stage in self.stages:
            # Our CPU kernels gain in the gradient. To predict on whole images, XLA's own is twice as fast.
            y = (
                stage(x, training)
                if training
                else stage.norm(plain_convolve(x, stage.kernel[...], stage.stride))
            )
            x = jax.nn.relu(y)
        return x.mean((1, 2))

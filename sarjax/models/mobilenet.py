"""MobileNet v1 (Howard and others, 2017)."""

import jax
from flax import nnx

from sarjax.models.layers import ConvNorm
from sarjax.models.norm import Training

# Each separable block's channels and stride.
BLOCKS = ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1))


class MobileNet(nnx.Module):
    """(N, H, W, channels) to (N, 1024 × width)."""

    def __init__(self, channels: int, stem_stride: int, width: float, *, rngs: nnx.Rngs) -> None:
        self.features = int(32 * width)
        self.layers = nnx.List([ConvNorm(channels, self.features, 3, stem_stride, rngs=rngs)])
        for outputs, stride in BLOCKS:
            self.layers.append(ConvNorm(self.features, None, 3, stride, rngs=rngs))
            self.layers.append(ConvNorm(self.features, int(outputs * width), 1, rngs=rngs))
            self.features = int(outputs * width)

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        for layer in self.layers:
            x = jax.nn.relu(layer(x, training))
        return x.mean((1, 2))

"""EfficientNet B0 to B3 (Tan and Le, 2019): MBConv, squeeze-and-excitation and compound scaling."""

import math

import jax
import numpy as np
from flax import nnx

from sarjax.models.layers import ConvNorm, Dense
from sarjax.models.norm import Training

# B0's stages: expansion, kernel size, stride, channels, blocks.
STAGES = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)
VARIANTS = ((1.0, 1.0, 0.2), (1.0, 1.1, 0.2), (1.1, 1.2, 0.3), (1.2, 1.4, 0.3))  # width, depth, dropout
DROP_PATH = 0.2  # stochastic depth, rising from zero at the first block towards this


def scaled_channels(channels: int, width: float) -> int:
    """The nearest multiple of eight that loses at most a tenth."""
    rounded = max(8, int(channels * width + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * channels * width else rounded


class MBConv(nnx.Module):
    def __init__(
        self, inputs: int, outputs: int, expansion: int, size: int, stride: int, *, rngs: nnx.Rngs
    ) -> None:
        wide = inputs * expansion
        self.residual = stride == 1 and inputs == outputs
        self.expand = ConvNorm(inputs, wide, 1, rngs=rngs) if expansion > 1 else None
        self.depthwise = ConvNorm(wide, None, size, stride, rngs=rngs)
        self.squeeze = Dense(wide, inputs // 4, rngs=rngs)
        self.excite = Dense(inputs // 4, wide, rngs=rngs)
        self.project = ConvNorm(wide, outputs, 1, scale=0 if self.residual else 1, rngs=rngs)

    def __call__(self, x: jax.Array, keep: jax.Array | float, training: Training | None) -> jax.Array:
        y = x if self.expand is None else jax.nn.silu(self.expand(x, training))
        y = jax.nn.silu(self.depthwise(y, training))
        gate = jax.nn.sigmoid(self.excite(jax.nn.silu(self.squeeze(y.mean((1, 2))))))
        y = self.project(y * gate[:, None, None], training)
        return x + keep * y if self.residual else y


class EfficientNet(nnx.Module):
    """(N, H, W, channels) to (N, 1280 × width)."""

    def __init__(self, channels: int, stem_stride: int, variant: int, *, rngs: nnx.Rngs) -> None:
        width, depth, self.dropout = VARIANTS[variant]
        inputs = scaled_channels(32, width)
        self.stem = ConvNorm(channels, inputs, 3, stem_stride, rngs=rngs)
        self.blocks = nnx.List[MBConv]()
        for expansion, size, stride, base, repeats in STAGES:
            for index in range(math.ceil(repeats * depth)):
                outputs = scaled_channels(base, width)
                self.blocks.append(
                    MBConv(inputs, outputs, expansion, size, 1 if index else stride, rngs=rngs)
                )
                inputs = outputs
        self.features = scaled_channels(1280, width)
        self.top = ConvNorm(inputs, self.features, 1, rngs=rngs)

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        depth = len(self.blocks)
        if training is not None:  # one draw serves every block's stochastic depth, and the dropout
            rates = np.r_[DROP_PATH * np.arange(depth) / depth, [self.dropout] * self.features][None]
            draws = jax.vmap(lambda key: jax.random.uniform(key, (rates.size,)))(training.keys)
            keep = (draws >= rates) / (1 - rates)
        x = jax.nn.silu(self.stem(x, training))
        for index, block in enumerate(self.blocks):
            x = block(x, 1.0 if training is None else keep[:, index, None, None, None], training)
        x = jax.nn.silu(self.top(x, training)).mean((1, 2))
        return x if training is None else x * keep[:, depth:]

"""ResNet-18 (He and others, 2016), shared by SimCLR, the supervised control and the `resnet18` head."""

import jax
from flax import nnx

from sarjax.models.layers import ConvNorm
from sarjax.models.norm import Training
from sarjax.ops.pooling import max_pool

BLOCKS = ((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1))  # channels, stride


class BasicBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, *, rngs: nnx.Rngs) -> None:
        self.first = ConvNorm(inputs, outputs, 3, stride, rngs=rngs)
        self.second = ConvNorm(outputs, outputs, 3, scale=0, rngs=rngs)  # the block starts as its shortcut
        self.shortcut = ConvNorm(inputs, outputs, 1, stride, rngs=rngs) if stride > 1 else None

    def __call__(self, x: jax.Array, training: Training | None) -> jax.Array:
        y = self.second(jax.nn.relu(self.first(x, training)), training)
        return jax.nn.relu(y + (x if self.shortcut is None else self.shortcut(x, training)))


class ResNet18(nnx.Module):
    """(N, H, W, channels), or (N, H, W) for one channel, to (N, 512).

    The stem is the standard 7×7 and max-pool or, given `stem_stride`, a 3×3 for small maps.
    """

    features = 512

    def __init__(self, channels: int = 1, stem_stride: int | None = None, *, rngs: nnx.Rngs) -> None:
        self.pooled = stem_stride is None
        self.stem = ConvNorm(channels, 64, 7 if self.pooled else 3, stem_stride or 2, rngs=rngs)
        self.blocks = nnx.List([BasicBlock(width // step, width, step, rngs=rngs) for width, step in BLOCKS])

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        x = jax.nn.relu(self.stem(x.reshape(*x.shape[:3], -1), training))
        x = max_pool(x, (3, 3)) if self.pooled else x
        for block in self.blocks:
            x = block(x, training)
        return x.mean((1, 2))

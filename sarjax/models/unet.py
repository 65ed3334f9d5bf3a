"""A four-level U-Net (Ronneberger and others, 2015) with batch norm, pooled for classification."""

from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.models.layers import ConvNorm, depth_to_space, glorot, zeros
from sarjax.models.norm import Training
from sarjax.ops.pooling import max_pool

LEVELS = 4


class DoubleConv(nnx.Module):
    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.first = ConvNorm(inputs, outputs, 3, rngs=rngs)
        self.second = ConvNorm(outputs, outputs, 3, rngs=rngs)

    def __call__(self, x: jax.Array, training: Training | None) -> jax.Array:
        return jax.nn.relu(self.second(jax.nn.relu(self.first(x, training)), training))


class Up(nnx.Module):
    """A 2×2 transposed convolution, joined to the skip connection and convolved twice."""

    def __init__(self, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(glorot(rngs.params(), (2 * outputs, 4 * outputs)))
        self.bias = nnx.Param(zeros(rngs.params(), (outputs,)))
        self.convolve = DoubleConv(2 * outputs, outputs, rngs=rngs)

    def __call__(self, x: jax.Array, skip: jax.Array, training: Training | None) -> jax.Array:
        x = depth_to_space(x @ self.kernel[...], 2) + self.bias[...][None, None, None]
        return self.convolve(jnp.concatenate([skip, x], axis=3), training)


class UNet(nnx.Module):
    """(N, H, W, channels) to the averages of the bottleneck and of the decoder's last map, side by side."""

    def __init__(self, channels: int, width: int = 16, *, rngs: nnx.Rngs) -> None:
        widths = [width * 2**level for level in range(LEVELS + 1)]
        self.down = nnx.List([DoubleConv(a, b, rngs=rngs) for a, b in pairwise([channels, *widths])])
        self.up = nnx.List([Up(outputs, rngs=rngs) for outputs in reversed(widths[:-1])])
        self.features = widths[-1] + widths[0]

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        skips = []
        for level, block in enumerate(self.down):
            x = block(max_pool(x, (2, 2)) if level else x, training)
            skips.append(x)
        bottleneck = skips.pop()
        for up in self.up:
            x = up(x, skips.pop(), training)
        return jnp.concatenate([bottleneck.mean((1, 2)), x.mean((1, 2))], axis=1)

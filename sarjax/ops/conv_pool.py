"""A stack of 3×3 convolution, ReLU and 2×2 max-pool stages, with a fast form for CPUs.

The fast form gives the plain form's values and gradients, up to rounding. It convolves by Winograd's
method, sends images through a few at a time so that intermediate values stay in the cache, and stores for
the backward pass only each stage's output, with the pooling's winner in its two lowest bits.
"""

from collections.abc import Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from sarjax.ops import winograd
from sarjax.ops.compiling import stored
from sarjax.ops.convolution import plain_convolve
from sarjax.ops.pooling import max_pool, only

Stage = tuple[jax.Array, jax.Array]  # a (3, 3, in, out) kernel and its (out,) bias

CHUNK = 8  # images that go through the stack together
_ROUNDING = 2e-6  # Winograd's rounding error, relative to the largest input and the kernel's norm


def conv_pool_stack(images: jax.Array, stages: Sequence[Stage]) -> jax.Array:
    """Apply the stages to (N, H, W, C) images."""
    count, height, width, _ = images.shape
    tile = 2 ** (len(stages) + 1)
    fast = jax.default_backend() == "cpu" and count > 0 and height % tile == width % tile == 0
    return (fast_stack if fast else plain_stack)(images, stages)


def plain_stack(images: jax.Array, stages: Sequence[Stage]) -> jax.Array:
    """With XLA's own convolution: the form GPUs use."""
    for kernel, bias in stages:
        activated = jax.nn.relu(plain_convolve(images, kernel, 1) + bias[None, None, None])
        images = max_pool(activated, (2, 2))
    return images


def fast_stack(images: jax.Array, stages: Sequence[Stage]) -> jax.Array:
    """`plain_stack` for CPUs. Each stage's input must have a height and width divisible by four."""
    count = len(images)
    prepared = [_prepare(kernel, bias) for kernel, bias in stages]

    @partial(jax.checkpoint, policy=jax.checkpoint_policies.save_only_these_names("kept"), prevent_cse=False)
    def run(chunk: jax.Array) -> jax.Array:
        x = chunk.transpose(1, 2, 0, 3)
        for stage in prepared:
            x = stage(x)
        return x.transpose(2, 0, 1, 3)

    size = min(CHUNK, count)
    padded = jnp.pad(images, ((0, -count % size), (0, 0), (0, 0), (0, 0)))
    out = lax.map(run, padded.reshape(-1, size, *images.shape[1:]))
    return out.reshape(-1, *out.shape[2:])[:count]


def _prepare(kernel: jax.Array, bias: jax.Array) -> partial[jax.Array]:
    """One stage as a function of (H, W, n, C), with the work on its kernel done once for all chunks."""
    if kernel.shape[2] == 1:  # too few channels for Winograd to pay
        return partial(_direct_stage, kernel.reshape(9, -1), bias)
    rounding = _ROUNDING * jnp.sqrt(jnp.square(lax.stop_gradient(kernel)).sum((0, 1, 2)))
    return partial(_winograd_stage, winograd.transform_kernel(kernel), bias, rounding)


def _direct_stage(kernel: jax.Array, bias: jax.Array, x: jax.Array) -> jax.Array:
    height, width, count, _ = x.shape
    padded = jnp.pad(x[..., 0], ((1, 1), (1, 1), (0, 0)))
    cut = [padded[i : i + height - 1 : 2, j : j + width - 1 : 2] for i, j in np.ndindex(4, 4)]
    tiles = jnp.stack(cut).reshape(4, 4, -1)
    patches = jnp.stack([tiles[i : i + 3, j : j + 3] for i, j in np.ndindex(2, 2)]).reshape(4, 9, -1)
    y = jnp.einsum("ptn,ptc->pnc", patches, jnp.broadcast_to(kernel, (4, *kernel.shape)))
    pooled = _pool_relu(y.reshape(1, 2, 1, 2, -1, len(bias)), bias, jnp.zeros_like(bias))
    return pooled.reshape(height // 2, width // 2, count, -1)


def _winograd_stage(kernel: jax.Array, bias: jax.Array, rounding: jax.Array, x: jax.Array) -> jax.Array:
    height, width, count, _ = x.shape
    largest = abs(lax.stop_gradient(x[1::4, 1::4])).max()  # one pixel of each tile is scale enough
    y = winograd.convolve_tiles(x, kernel).reshape(2, 2, 2, 2, -1, len(bias))
    pooled = _pool_relu(y, bias, rounding * largest).reshape(2, 2, height // 4, width // 4, -1)
    return pooled.transpose(2, 0, 3, 1, 4).reshape(height // 2, width // 2, count, -1)


def _corners(y: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    """The four values of each window, and their maximum."""
    corners = [y[:, i, :, j] for i, j in np.ndindex(2, 2)]
    return corners, reduce(jnp.maximum, corners)


@jax.custom_vjp
def _pool_relu(y: jax.Array, bias: jax.Array, tolerance: jax.Array) -> jax.Array:
    """ReLU of the bias plus the maximum over the 2s of (A, 2, B, 2, N, C). Gaps within `tolerance` tie."""
    return stored(jax.nn.relu(_corners(y)[1] + bias[None, None, None]))


def _pool_relu_forward(y: jax.Array, bias: jax.Array, tolerance: jax.Array) -> tuple[jax.Array, jax.Array]:
    (first, second, third, _), best = _corners(y)
    tolerance = tolerance[None, None, None]
    out = best + bias[None, None, None]
    tied = best - tolerance
    # As in XLA's pooling, the first of tied values takes the whole gradient.
    winner = jnp.where(first >= tied, 0, jnp.where(second >= tied, 1, jnp.where(third >= tied, 2, 3)))
    # Overwriting two bits moves a value by three units in its last place at most.
    bits = jnp.where(out <= tolerance, 0, out.view(jnp.int32) & ~3 | winner)
    bits = checkpoint_name(stored(bits), "kept")
    return bits.view(jnp.float32), bits


def _pool_relu_backward(bits: jax.Array, grad: jax.Array) -> tuple[jax.Array, jax.Array, None]:
    grad = stored(only(grad, bits != 0))
    rows = [jnp.stack([only(grad, bits & 3 == 2 * i + j) for j in range(2)], 2) for i in range(2)]
    spread = jnp.stack(rows, 1)
    return spread, grad.sum((0, 1, 2)), None


_pool_relu.defvjp(_pool_relu_forward, _pool_relu_backward)

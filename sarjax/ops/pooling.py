"""Max-pooling of (N, H, W, C) with a stride of two, for values that are not negative.

A window's side is 1, 2, or 3 with a pixel of padding. XLA's gradient is slow, so each
axis is pooled in turn, and only the winners are kept for the backward pass.
"""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def max_pool(x: jax.Array, size: tuple[int, int]) -> jax.Array:
    paired = all(
        side == 1 or (length > 0 and length % 2 == 0) for length, side in zip(x.shape[1:3], size, strict=True)
    )
    fast = paired and x.dtype == jnp.float32 and max(size) <= 3
    return (fast_max_pool if fast else plain_max_pool)(x, size)


def plain_max_pool(x: jax.Array, size: tuple[int, int]) -> jax.Array:
    window = (1, *size, 1)
    return lax.reduce_window(x, -np.inf, lax.max, window, (1, 2, 2, 1), [(k // 3, k // 3) for k in window])


def fast_max_pool(x: jax.Array, size: tuple[int, int]) -> jax.Array:
    """Each axis with a window of more than one pixel must have an even length."""
    for axis, side in ((2, size[1]), (1, size[0])):  # so that, as in XLA, the first of tied values wins
        x = _pool_axis(x, axis, side) if side > 1 else lax.slice_in_dim(x, 0, None, 2, axis)
    return x


def only(x: jax.Array, wanted: Any) -> jax.Array:
    """`jnp.where(wanted, x, 0)` by masking bits. On a CPU, `where` can become a branch at every element."""
    return (x.view(jnp.int32) & -wanted.astype(jnp.int32)).view(jnp.float32)


def _shifted(x: jax.Array, axis: int, by: int) -> jax.Array:
    return lax.pad(x, 0.0, [(by, -by, 0) if each == axis else (0, 0, 0) for each in range(x.ndim)])


def _forward(x: jax.Array, axis: int, side: int) -> tuple[jax.Array, jax.Array]:
    """The maxima, and the winners: 0 for the pixel before a pair, then 1 and 2."""
    pairs = x.reshape(*x.shape[:axis], -1, 2, *x.shape[axis + 1 :])
    taps = [lax.index_in_dim(pairs, i, axis + 1, keepdims=False) for i in range(2)]
    taps = [_shifted(taps[1], axis, 1), *taps][-side:]
    best = reduce(jnp.maximum, taps)
    winner = 1 + (taps[-2] != best).astype(jnp.int8)
    return best, winner * (taps[0] != best).astype(jnp.int8) if side == 3 else winner


def _backward(axis: int, side: int, winner: jax.Array, grad: jax.Array) -> tuple[jax.Array]:
    before, first, second = (only(grad, winner == tap) for tap in range(3))
    pairs = jnp.stack([first, second + _shifted(before, axis, -1) if side == 3 else second], axis + 1)
    return (pairs.reshape(*grad.shape[:axis], -1, *grad.shape[axis + 1 :]),)


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _pool_axis(x: jax.Array, axis: int, side: int) -> jax.Array:
    return _forward(x, axis, side)[0]


_pool_axis.defvjp(_forward, _backward)

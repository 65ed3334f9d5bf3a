"""Winograd's F(4×4, 3×3) convolution (Lavin and Gray, 2016), for CPUs.

It needs a quarter of the multiplications, and turns a 3×3 convolution and both its gradients into matrix
products, which XLA runs well even inside a loop. Arrays are laid out as (H, W, images, channels), so that
every slice copies long runs.
"""

from collections.abc import Sequence
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np


def _evaluate(terms: int) -> np.ndarray:
    """Toom-Cook: a polynomial at infinity and at five points, which round less than the usual 0, ±1, ±2."""
    points = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])
    return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])


_INPUT = np.linalg.inv(_evaluate(6)).T.round(12)
_KERNEL = _evaluate(3)
_OUTPUT = _evaluate(4).T


def transform_kernel(kernel: jax.Array) -> jax.Array:
    """(3, 3, in, out) to (36, in, out)."""
    both_axes = np.kron(_KERNEL, _KERNEL).astype(np.float32)
    return jnp.matmul(both_axes, kernel.reshape(9, -1)).reshape(36, *kernel.shape[2:])


def convolve_tiles(x: jax.Array, transformed_kernel: jax.Array) -> jax.Array:
    """Convolve (H, W, n, in), giving (4 rows of a tile, 4 columns, tiles × n, out)."""
    _, inputs, outputs = transformed_kernel.shape
    product = _spectrum(x.reshape(*x.shape[:2], -1)).reshape(36, -1, inputs) @ transformed_kernel
    return _outputs(product.reshape(6, 6, -1)).reshape(4, 4, -1, outputs)


def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """A same-padded 3×3 convolution of (N, H, W, C), where H and W are divisible by four."""
    count, height, width, _ = x.shape
    y = convolve_tiles(x.transpose(1, 2, 0, 3), transform_kernel(kernel))
    y = y.reshape(4, 4, height // 4, width // 4, count, -1)
    return y.transpose(4, 2, 0, 3, 1, 5).reshape(count, height, width, -1)


def convolve_2x2(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """The same for maps of 2×2, in 9 products for 36.

    On one axis, taps (a, b, c) take (x, y) to (bx + cy, ax + by) = b(x + y) + ((c − b)y, (a − b)x).
    """
    taps = np.array([[0, 1, 0], [0, -1, 1], [1, -1, 0]], "f")
    pixels = np.array([[1, 1], [0, 1], [1, 0]], "f")
    weights = (np.kron(taps, taps) @ kernel.reshape(9, -1)).reshape(9, *kernel.shape[2:])
    products = jnp.einsum("tp,npc->tnc", np.kron(pixels, pixels), x.reshape(len(x), 4, -1)) @ weights
    sums = pixels[:, ::-1].T
    return jnp.einsum("pt,tnc->npc", np.kron(sums, sums), products).reshape(len(x), 2, 2, -1)


def _mix(matrix: np.ndarray, parts: Sequence[jax.Array]) -> jax.Array:
    """`matrix` times the stacked parts, as sums that skip its zeros."""
    terms = ([np.float32(c) * part for c, part in zip(row, parts, strict=True) if c] for row in matrix)
    return jnp.stack([reduce(jnp.add, each) for each in terms])


def _both_axes(matrix: np.ndarray, x: jax.Array) -> jax.Array:
    """Apply `matrix` along the first two axes."""
    for _ in range(2):
        x = _mix(matrix, [x[:, i] for i in range(x.shape[1])])
    return x


@jax.custom_vjp
def _outputs(product: jax.Array) -> jax.Array:
    return _both_axes(_OUTPUT, product)


_outputs.defvjp(lambda x: (_outputs(x), None), lambda _, grad: (_both_axes(_OUTPUT.T, grad),))


@jax.custom_vjp
def _spectrum(x: jax.Array) -> jax.Array:
    """Cut (H, W, D) into 4×4 tiles with a one-pixel rim, and transform each: (6, 6, H/4, W/4, D)."""
    x = jnp.pad(x, ((1, 1), (1, 1), (0, 0)))
    for _ in range(2):
        x = _mix(_INPUT, [x[:, i : i + x.shape[1] - 5 : 4] for i in range(6)])
    return x


def _spectrum_back(_: None, grad: jax.Array) -> tuple[jax.Array]:
    """The transpose: lay the tiles side by side, and add each rim to its neighbour."""

    def fold(x: jax.Array) -> jax.Array:  # (tiles, 6, ...) to (tiles × 4, ...)
        rest = [(0, 0)] * (x.ndim - 2)
        from_before = jnp.pad(x[:-1, -1:], [(1, 0), (0, 3), *rest])
        from_after = jnp.pad(x[1:, :1], [(0, 1), (3, 0), *rest])
        return (x[:, 1:-1] + from_before + from_after).reshape(-1, *x.shape[2:])

    rows = fold(_both_axes(_INPUT.T, grad).transpose(2, 0, 3, 1, 4))
    return (fold(rows.transpose(1, 2, 0, 3)).transpose(1, 0, 2),)


_spectrum.defvjp(lambda x: (_spectrum(x), None), _spectrum_back)

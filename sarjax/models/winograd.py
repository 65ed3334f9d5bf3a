"""Winograd's F(4×4, 3×3) convolution (Lavin and Gray, 2016), for CPUs.

It needs a quarter of the multiplications, and turns a 3×3 convolution and both its gradients into matrix
products, which XLA runs well even inside a loop. Arrays are laid out as (H, W, images, channels), so that
every slice copies long runs.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def _matrices() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The 2-D transforms of input (36, 36), kernel (36, 9) and output (16, 36), by Toom-Cook."""
    points = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])  # these round less than the usual 0, ±1, ±2

    def evaluate(terms: int) -> np.ndarray:  # a polynomial at the points and at infinity
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluate(6)).T, evaluate(3), evaluate(4).T
    inputs, kernel, outputs = (np.kron(matrix, matrix).astype(np.float32) for matrix in matrices)
    # Order a tile's 16 outputs by 2×2 window, then by position in the window, which suits pooling.
    return inputs, kernel, outputs.reshape(2, 2, 2, 2, 36).swapaxes(1, 2).reshape(16, 36)


_INPUT, _KERNEL, _OUTPUT = _matrices()


def transform_kernel(kernel: jax.Array) -> jax.Array:
    """(3, 3, in, out) to (36, in, out)."""
    return jnp.matmul(_KERNEL, kernel.reshape(9, -1)).reshape(36, *kernel.shape[2:])


def convolve_tiles(cut: jax.Array, transformed_kernel: jax.Array) -> jax.Array:
    """Convolve `tiles(x, 4)`, giving (4 windows, 4 positions in a window, tiles × images, out)."""
    _, inputs, outputs = transformed_kernel.shape
    spectrum = jnp.matmul(_INPUT, cut.reshape(36, -1)).reshape(36, -1, inputs)
    return jnp.matmul(_OUTPUT, (spectrum @ transformed_kernel).reshape(36, -1)).reshape(4, 4, -1, outputs)


def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """A same-padded 3×3 convolution of (N, H, W, C), where H and W are divisible by four."""
    count, height, width, _ = x.shape
    y = convolve_tiles(tiles(x.transpose(1, 2, 0, 3).reshape(height, width, -1), 4), transform_kernel(kernel))
    y = y.reshape(2, 2, 2, 2, height // 4, width // 4, count, -1)
    return y.transpose(6, 4, 0, 2, 5, 1, 3, 7).reshape(count, height, width, -1)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def tiles(x: jax.Array, step: int) -> jax.Array:
    """Cut (H, W, D) into step×step tiles with a one-pixel rim: ((step + 2)², H/step, W/step, D)."""
    height, width, depth = x.shape
    padded = lax.optimization_barrier(jnp.pad(x, ((1, 1), (1, 1), (0, 0))))
    rows, columns = height - step + 1, width - step + 1
    offsets = np.ndindex(step + 2, step + 2)
    return jnp.stack(
        [lax.slice(padded, (i, j, 0), (i + rows, j + columns, depth), (step, step, 1)) for i, j in offsets]
    )


def _untile(step: int, _: None, cut: jax.Array) -> tuple[jax.Array]:
    """The transpose of `tiles`: lay the tiles side by side and add each rim to its neighbour."""

    def fold(x: jax.Array) -> jax.Array:  # (tiles, step + 2, ...) to (tiles × step, ...)
        rest = [(0, 0)] * (x.ndim - 2)
        from_before = jnp.pad(x[:-1, -1:], [(1, 0), (0, step - 1), *rest])
        from_after = jnp.pad(x[1:, :1], [(0, 1), (step - 1, 0), *rest])
        return (x[:, 1:-1] + from_before + from_after).reshape(-1, *x.shape[2:])

    rows = fold(cut.reshape(step + 2, step + 2, *cut.shape[1:]).transpose(2, 0, 3, 1, 4))
    return (fold(rows.transpose(1, 2, 0, 3)).transpose(1, 0, 2),)


tiles.defvjp(lambda x, step: (tiles(x, step), None), _untile)

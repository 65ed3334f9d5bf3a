"""A dense layer's product, with a faster gradient on a CPU where a wide layer has few rows."""

import jax

from sarjax.ops.precision import matmul

FEW_ROWS = 32
LARGE_KERNEL = 2**17  # weights


def product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    lopsided = x.ndim == 2 and len(x) <= FEW_ROWS and kernel.size >= LARGE_KERNEL
    return (_few_rows_product if lopsided and jax.default_backend() == "cpu" else matmul)(x, kernel)


@jax.custom_vjp
def _few_rows_product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return x @ kernel


def _few_rows_back(kept: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    """On a CPU, XLA repacks a product's right side, so barriers hold the kernel on the left."""
    x, kernel = kept
    fixed = jax.lax.optimization_barrier
    return fixed(kernel @ fixed(grad.T)).T, fixed(x.T) @ grad


_few_rows_product.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _few_rows_back)

"""Matrix products in the current precision, with gradients in the forms that are fast on a CPU.

There XLA is quick, and takes bfloat16 at all, only where neither side is transposed. It also repacks the
right side each time. So a large kernel stays on the left in the gradient, and small arrays are transposed.
"""

from functools import partial

import jax
import jax.numpy as jnp

from sarjax.ops.compiling import in_memory
from sarjax.ops.precision import current_precision, has_bfloat16

LARGE_KERNEL = 2**17  # weights; a product with fewer gains nothing from bfloat16, or from its own gradient
FEW_ROWS = 32  # with which it takes longer to round a kernel than to multiply by it


def matmul(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """(rows, in) @ (in, out), both float32. The sums are in float32."""
    if jax.default_backend() != "cpu":
        return jnp.matmul(*in_current_precision(x, kernel), preferred_element_type=jnp.float32)
    if kernel.size < LARGE_KERNEL:
        return x @ kernel
    return _matmul(x, kernel, current_precision() == "bfloat16" and len(x) > FEW_ROWS)


def in_current_precision(*arrays: jax.Array) -> list[jax.Array]:
    return [array.astype(current_precision()) for array in arrays]


def _rounded(x: jax.Array) -> jax.Array:
    upper_half = (x.view(jnp.uint32) + 0x8000) >> 16  # three times as fast as XLA's conversion
    if not has_bfloat16():  # the same numbers, so that a model answers alike on any CPU
        return (upper_half << 16).view(jnp.float32)
    return in_memory(upper_half.astype(jnp.uint16)).view(jnp.bfloat16)


def _transposed(x: jax.Array) -> jax.Array:
    bits = x.view(f"uint{8 * x.itemsize}")  # or XLA would move bfloat16 by way of float32
    return in_memory(bits.T).view(x.dtype)


def _summed(a: jax.Array, b: jax.Array) -> jax.Array:
    product = jnp.matmul(a, b, preferred_element_type=jnp.float32)
    return product if a.dtype == jnp.float32 else in_memory(product)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(x: jax.Array, kernel: jax.Array, mixed: bool) -> jax.Array:
    return _forward(x, kernel, mixed)[0]


def _forward(x: jax.Array, kernel: jax.Array, mixed: bool) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    kept = (_rounded(x), _rounded(kernel)) if mixed else (x, kernel)
    return _summed(*kept), kept


def _backward(mixed: bool, kept: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = kept
    grad = _rounded(grad) if mixed else grad
    if kernel.size > x.size + grad.size:
        return in_memory(_summed(kernel, _transposed(grad))).T, _summed(_transposed(x), grad)
    return _summed(grad, _transposed(kernel)), in_memory(_summed(_transposed(grad), x)).T


_matmul.defvjp(_forward, _backward)

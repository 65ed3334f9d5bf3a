"""Mixed precision: products of numbers rounded to bfloat16, with weights and sums in float32."""

from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

PRECISIONS = ("float32", "bfloat16")
_CURRENT = jax.make_user_context("float32")  # compiled code is keyed by it


def in_precision(precision: str) -> AbstractContextManager[Any]:
    """Networks that run within this, on this thread, multiply in that precision."""
    if precision not in PRECISIONS:
        raise ValueError(f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    return _CURRENT(precision)


def current_precision() -> str:
    return _CURRENT.value


@cache
def has_bfloat16() -> bool:
    """Whether this is a CPU that multiplies in it. Without that, it is far slower than float32."""
    with suppress(OSError):
        return jax.default_backend() == "cpu" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return False


def rounded(x: jax.Array) -> jax.Array:
    """As a product will take it."""
    return x.astype(current_precision())


def summed(a: jax.Array, b: jax.Array) -> jax.Array:
    """The float32 product of two `rounded` arrays."""
    return jnp.matmul(a, b, preferred_element_type=jnp.float32)


def matmul(a: Any, b: Any) -> jax.Array:
    """`a @ b` for float32 arrays of equal rank, in the current precision."""
    return a @ b if current_precision() == "float32" else _mixed_matmul(a, b)


@jax.custom_vjp
def _mixed_matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    return _forward(a, b)[0]


def _forward(a: jax.Array, b: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    kept = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return summed(*kept), kept


def _backward(kept: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Left to itself, JAX would multiply in float32, and then round the gradients."""
    a, b = kept
    grad = grad.astype(jnp.bfloat16)
    return summed(grad, b.mT), summed(a.mT, grad)


_mixed_matmul.defvjp(_forward, _backward)

"""Ways to steer XLA's compiler."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

# For a whole program: JAX refuses options on a function that another calls.
OPTIONS = {
    "xla_backend_optimization_level": 1,  # compiles a fifth sooner, and its code is as fast
    "xla_cpu_prefer_vector_width": 512,  # or half of AVX-512's width goes unused
    "xla_gpu_enable_triton_gemm": False,  # cuBLAS is as fast on our products, and needs no compiling
}
jit = partial(jax.jit, compiler_options=OPTIONS)


def in_memory(x: jax.Array) -> jax.Array:
    """`x`, laid out row by row here, so that no transpose is folded into a product."""
    return lax.optimization_barrier(x.ravel()).reshape(x.shape)


def stored(x: jax.Array) -> jax.Array:
    """`x`, of 32-bit numbers, through a loop that never turns.

    That stops XLA from fusing what computes it into what reads it, unvectorised or several times over.
    """
    first = (0,) * x.ndim
    bits = x.view(jnp.int32)  # all ones is no number
    return lax.while_loop(lambda bits: bits[first] == -1, lambda bits: bits.at[first].set(0), bits).view(
        x.dtype
    )

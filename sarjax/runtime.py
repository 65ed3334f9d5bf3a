"""Settings for a process that runs our commands. The Python interface leaves its caller's process alone."""

import os

import jax

from data_builder.cache import cache_dir


def configure() -> None:
    """Call this before JAX computes anything. What the user has set stays."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave GPU memory for XGBoost and others
    if jax.config.values["jax_compilation_cache_dir"] is None:  # compiling takes most of a short run
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

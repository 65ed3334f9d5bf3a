"""Settings for a process that runs our commands. The Python interface leaves its caller's process alone."""

import glob
import os
import re
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import jax

from data_builder.cache import cache_dir
from sarjax import memory

_DAMAGED = re.compile(r"Error reading persistent compilation cache entry for '(.+?)'")


def configure() -> None:
    """Call this before JAX computes anything. What the user has set stays."""
    memory.keep_freed()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave GPU memory for XGBoost and others
    if jax.config.values["jax_compilation_cache_dir"] is None:  # compiling takes most of a short run
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        warnings.showwarning = partial(_drop_damaged_entries, cache_dir() / "compiled", warnings.showwarning)
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _drop_damaged_entries(folder: Path, show: Any, message: Any, *details: Any, **more: Any) -> None:
    """JAX only warns of a damaged entry, and never writes over one. With it gone, JAX writes it anew."""
    if not (damaged := _DAMAGED.match(str(message))):
        show(message, *details, **more)
        return
    for entry in folder.glob(f"{glob.escape(damaged[1])}-*"):  # the warning names its function, not its file
        entry.unlink(missing_ok=True)

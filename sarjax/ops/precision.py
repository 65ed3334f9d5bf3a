"""Mixed precision: products of numbers rounded to bfloat16, with weights and sums in float32."""

from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax

PRECISIONS = ("float32", "bfloat16")
_CURRENT = jax.make_user_context("float32")  # compiled code is keyed by it


def in_precision(precision: str) -> AbstractContextManager[Any]:
    """Networks that run within this, on this thread, multiply in that precision."""
    return _CURRENT(checked_precision(precision))


def checked_precision(precision: str) -> str:
    if precision not in PRECISIONS:
        raise ValueError(f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    return precision


def current_precision() -> str:
    return _CURRENT.value


@cache
def has_bfloat16() -> bool:
    """Whether this is a CPU that multiplies in it."""
    with suppress(OSError):
        return jax.default_backend() == "cpu" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return False


def fastest_precision() -> str:
    """The default of the methods whose accuracy was measured in both. That has not been done on a GPU."""
    return "bfloat16" if has_bfloat16() else "float32"

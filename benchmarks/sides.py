"""Each side of a comparison in a fresh process, with its own allocator settings, caches and peak memory."""

import os
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from unittest.mock import patch

import numpy as np

OURS = ("sarjax", "sarjax32", "sarjax16")  # with its default precisions, or all in one
PEERS = ("plain", "tuned", "tuned16", "graphed", "graphed16", "compiled", "compiled16")
# glibc then keeps freed memory, which spares PyTorch its page faults.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}


class Side:
    """A process for one of `OURS` or `PEERS`. If `cold`, it finds no compiled code, and leaves none."""

    def __init__(self, form: str, cold: bool, **variables: str) -> None:
        self.form = form
        self._folder = TemporaryDirectory()
        self.folder = Path(self._folder.name)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
        environment |= variables | (ALLOCATOR if form in PEERS[1:] else {})
        for name in ("JAX_COMPILATION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR") * cold:
            environment[name] = str(self.folder / "compiled")
        self._process = ProcessPoolExecutor(1, get_context("spawn"))
        with patch.dict(os.environ, environment, clear=True):
            self._process.submit(os.getpid)  # starts it, with this environment

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._process.shutdown()
        self._folder.cleanup()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(form, *arguments)` in that process."""
        return self._process.submit(function, self.form, *arguments).result()


# These run in a side's process.

_repeaters: dict[str, Callable[[int], Any]] = {}


def _module(form: str) -> Any:
    return import_module("benchmarks.ours" if form in OURS else "benchmarks.peer")


def about(form: str) -> tuple[str, str]:
    return _module(form).about()


def time_turn(form: str, case: str, times: int) -> float:
    """Seconds for each of so many steps or extractions."""
    if case not in _repeaters:
        _repeaters[case] = _module(form).repeater(case, form)
    started = time.perf_counter()
    if not np.isfinite(_repeaters[case](times)):
        raise ArithmeticError(f"{form}'s {case} gave a number that is not finite")
    return (time.perf_counter() - started) / times


def time_whole(form: str, job: str, work: Any, folder: Path) -> tuple[float, Any]:
    """Seconds for a `sweep` or to `classify`, from before the library is imported, and the outcome."""
    started = time.perf_counter()
    outcome = getattr(_module(form), job)(work, form, folder)
    return time.perf_counter() - started, outcome


def peak_memory(form: str) -> str:
    """GB on the host and, after a plus, on the GPU if there is one."""
    # Unlike getrusage's figure, this one does not start from the parent's.
    peaks = [1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])]
    if form in PEERS:
        peaks.append(sys.modules["torch"].cuda.max_memory_allocated())
    elif statistics := sys.modules["jax"].devices()[0].memory_stats():
        peaks.append(statistics["peak_bytes_in_use"])
    return "+".join(f"{peak / 2**30:.1f}" for peak in peaks if peak)

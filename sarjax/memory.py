"""How a process holds on to freed memory, under glibc. With another C library, nothing here has an effect."""

import ctypes
import os
import platform

# mallopt's numbers, from malloc.h
M_TRIM_THRESHOLD = -1
M_TOP_PAD = -2
M_MMAP_MAX = -4

KEPT_BYTES = 2**30  # free at the top of the heap, before any goes back to the system
THREAD_HEAP_BYTES = 2**26  # a pad this large stops a thread's empty heap from being unmapped

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed() -> None:
    """XLA takes fresh scratch memory for every step, and page faults can then be half of the step's time."""
    if _GLIBC and not any(name.startswith("MALLOC_") for name in os.environ):
        _GLIBC.mallopt(M_MMAP_MAX, 0)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        _GLIBC.mallopt(M_TOP_PAD, THREAD_HEAP_BYTES)


def release_freed() -> None:
    """Give back what compiling and training have freed, which is kept separately for each thread."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)

"""How many like runs to train as one program: as many as fit in memory, beside a device's other jobs."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from sarjax.training.devices import current_device
from sarjax.training.loop import TrainingRun, train_runs
from sarjax.training.step import flatten

COPIES = 8  # of its weights that a run holds: itself, its best, its average, gradients, moments and updates
ROOM = 0.5  # the share of a device's memory for those and the data; the rest is for activations

_reserved: Counter[Any] = Counter()  # bytes of each device
_released = threading.Condition()


def train_like_runs(runs: Sequence[TrainingRun]) -> list[BaseException | None]:
    """Train runs of one `kind`. Returns what stopped each, if anything. Short of memory, it tries fewer."""
    needed = sum(map(bytes_needed, runs))
    if len(runs) == 1 or needed <= ROOM * device_memory():
        try:
            with reserving(needed):
                train_runs(runs)
            return [None] * len(runs)
        except BaseException as error:
            if len(runs) == 1 or "RESOURCE_EXHAUSTED" not in str(error):
                return [error] * len(runs)
    middle = len(runs) // 2
    return train_like_runs(runs[:middle]) + train_like_runs(runs[middle:])


def bytes_needed(run: TrainingRun) -> int:
    weights = jax.tree.leaves(flatten(run.network)[1:])
    return COPIES * sum(array.nbytes for array in weights) + sum(array.nbytes for array in run.data)


def device_memory() -> float:
    return (current_device().memory_stats() or {}).get("bytes_limit", np.inf)


@contextmanager
def reserving(needed: int) -> Iterator[None]:
    """Wait until so many bytes fit beside the device's other programs, or there are none."""
    device = current_device()
    room = ROOM * device_memory()
    with _released:
        _released.wait_for(lambda: not _reserved[device] or _reserved[device] + needed <= room)
        _reserved[device] += needed
    try:
        yield
    finally:
        with _released:
            _reserved[device] -= needed
            _released.notify_all()

"""How many like runs to train as one program: as many as fit in memory, if a trial shows that it pays."""

import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from sarjax.ops.precision import in_precision
from sarjax.training.devices import current_device
from sarjax.training.loop import TrainingRun, make_engine, train_runs
from sarjax.training.step import flatten

COPIES = 8  # of its weights that a run holds: itself, its best, its average, gradients, moments and updates
ROOM = 0.5  # the share of a device's memory for those and the data; the rest is for activations
TRIAL_STEPS = 8

_step_seconds: dict[tuple[Any, int], float] = {}  # for a kind of run, and so many of them together


def train_like_runs(runs: Sequence[TrainingRun]) -> list[BaseException | None]:
    """Train runs of one `kind`. Returns what stopped each, if anything. Short of memory, it tries fewer."""
    if len(runs) == 1 or sum(map(bytes_needed, runs)) <= ROOM * device_memory():
        try:
            if len(runs) == 1 or pays(runs):
                train_runs(runs)
                return [None] * len(runs)
            return [error for run in runs for error in train_like_runs([run])]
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


def pays(runs: Sequence[TrainingRun]) -> bool:
    """Whether one program would be done sooner, though each of its epochs is as long as the longest run's."""
    lengths = [np.count_nonzero(~run.held_out) for run in runs]
    return bool(max(lengths) * step_seconds(runs) < sum(lengths) * step_seconds(runs[:1]))


def step_seconds(runs: Sequence[TrainingRun]) -> float:
    """Timed once, on copies of the weights. The training then finds its code compiled."""
    key = runs[0].kind, len(runs)
    if key not in _step_seconds:
        plan = runs[0].plan
        engine = make_engine(runs)
        steps = [
            plan.epoch(np.arange(TRIAL_STEPS * plan.batch_size) % len(run.held_out), 0, 0) for run in runs
        ]
        with in_precision(plan.precision):
            for _ in range(2):  # the first compiles
                started = time.perf_counter()
                engine.epoch(steps, [[] for _ in runs])
        _step_seconds[key] = (time.perf_counter() - started) / TRIAL_STEPS
    return _step_seconds[key]

"""The one training loop: epochs, early stopping and resuming, for one run or for many as one program."""

import math
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.ops.precision import in_precision
from sarjax.state import State, as_tree, tree_arrays
from sarjax.training.batched import Batched
from sarjax.training.plan import Plan, Step, steps_over
from sarjax.training.snapshots import Snapshots, SnapshotWriter
from sarjax.training.step import Arrays, Carry, Objective, flatten
from sarjax.training.stepwise import Stepwise


class DivergedError(ArithmeticError):
    """The loss stopped being a finite number."""


@dataclass
class History:
    """A record of a training. Each epoch has `loss`, `accuracy` and, if validated, their `val_` forms."""

    epochs: list[dict[str, float]] = field(default_factory=list)
    best: int = -1  # the index of the epoch whose weights were kept
    steps: int = 0
    seconds: float = 0.0  # compiling included

    @property
    def val_accuracy(self) -> float | None:
        """That of the weights kept, if any examples were held out."""
        return self.epochs[self.best].get("val_accuracy") if self.epochs else None

    def __str__(self) -> str:
        scores = [f"{name} {value:.3f}" for last in self.epochs[-1:] for name, value in last.items()]
        return ", ".join([f"epoch {len(self.epochs)}", *scores])


@dataclass(frozen=True)
class Monitor:
    """What a caller may attach to a training. Nothing here changes its result beyond rounding.

    Parameters
    ----------
    on_epoch : callable
        Called with the `History` after each epoch.
    snapshots : Snapshots, optional
        Where to save progress, and to resume from.
    devices : tuple of jax.Device
        To split each batch over. Left out, it stays on the default device.
    """

    on_epoch: Callable[[History], object] = lambda history: None
    snapshots: Snapshots | None = None
    devices: tuple[Any, ...] = ()


@dataclass(eq=False)
class TrainingRun:
    """One network's training, and how far it has come."""

    network: nnx.Module
    objective: Objective
    data: Arrays
    held_out: np.ndarray
    plan: Plan
    seed: int
    monitor: Monitor
    history: History = field(default_factory=History)
    diverged: bool = False

    @property
    def kind(self) -> Any:
        """Equal for runs that can share a program."""
        layout, *weights = flatten(self.network)
        shapes = [leaf.shape for leaf in jax.tree.leaves(weights)] + [array.shape[1:] for array in self.data]
        return layout, tuple(shapes), self.objective, self.plan, self.monitor.devices

    @property
    def going(self) -> bool:
        done = len(self.history.epochs)
        plan = self.plan
        return not self.diverged and done < plan.epochs and done - self.history.best <= plan.patience

    def next_epoch(self) -> tuple[list[Step], list[Step]]:
        """The steps to train on and to validate on; none once it has stopped."""
        if not self.going:
            return [], []
        rng = np.random.default_rng([self.seed, 2])  # the same draws each epoch, so that losses compare
        training = self.plan.epoch(np.flatnonzero(~self.held_out), len(self.history.epochs), self.seed)
        return training, list(steps_over(np.flatnonzero(self.held_out), self.plan.batch_size, rng))

    def record(self, scores: dict[str, float], steps: int) -> bool:
        """Add an epoch to the history. Returns whether its weights are the ones to keep."""
        history = self.history
        self.diverged = not all(map(math.isfinite, scores.values()))
        if self.diverged:
            return False
        compared = history.epochs and "val_loss" in scores
        if better := not compared or scores["val_loss"] < history.epochs[history.best]["val_loss"]:
            history.best = len(history.epochs)
        history.epochs.append(scores)
        history.steps += steps
        return better


# What trains a run in this thread. `side_by_side` sets one that waits for its fellow runs.
TRAINER: ContextVar[Callable[[TrainingRun], None]] = ContextVar(
    "trainer", default=lambda run: train_runs([run])
)


def train(
    network: nnx.Module,
    objective: Objective,
    data: Arrays,
    held_out: np.ndarray,
    plan: Plan,
    seed: int,
    monitor: Monitor,
) -> History:
    """Train `network` in place on `data`, validating on the rows where `held_out` is true.

    The weights with the best validation loss are kept. With no row held out, every epoch runs and the last
    weights are kept. Raises `DivergedError` on a non-finite loss.
    """
    run = TrainingRun(network, objective, data, held_out, plan, seed, monitor)
    TRAINER.get()(run)
    if run.diverged:
        raise DivergedError(f"the loss is not finite in epoch {len(run.history.epochs) + 1}")
    return run.history


def make_engine(runs: Sequence[TrainingRun]) -> Stepwise | Batched:
    """What takes the steps of these runs, which are of one `kind`."""
    first = runs[0]
    alone = len(runs) == 1 and not first.monitor.devices
    if alone and jax.default_backend() == "cpu" and not first.objective.memory_heavy:
        return Stepwise(first.network, first.data, first.objective, first.plan)
    networks = [run.network for run in runs]
    data = [run.data for run in runs]
    return Batched(networks, data, first.objective, first.plan, first.monitor.devices)


def train_runs(runs: Sequence[TrainingRun]) -> None:
    """Train runs of one `kind`. Each stops, and resumes, as it would alone."""
    clock = saved = time.perf_counter()
    engine = make_engine(runs)
    fresh = cache(engine.carries)  # only for their shapes, so fetched once at most
    for lane, run in enumerate(runs):
        run.history = History()  # an earlier try may have run out of memory
        run.diverged = False
        if run.monitor.snapshots and (snapshot := run.monitor.snapshots.latest()):
            engine.resume(lane, Carry(*as_tree(snapshot.arrays, tuple(fresh()[lane]))))
            run.history = History(**snapshot.settings)
    fresh.cache_clear()

    with SnapshotWriter() as writer:
        while going := [(lane, run) for lane, run in enumerate(runs) if run.going]:
            _epoch(engine, runs)
            before = clock
            clock = time.perf_counter()
            going = [(lane, run) for lane, run in going if not run.diverged]
            due = []
            for lane, run in going:
                run.history.seconds += clock - before
                if (snapshots := run.monitor.snapshots) and clock - saved >= snapshots.seconds:
                    due.append((lane, snapshots, asdict(run.history)))
            if due:
                carries = engine.carries()
                writer.write(
                    [(where, State(about, tree_arrays(tuple(carries[i])))) for i, where, about in due]
                )
                saved = time.perf_counter()
            for _, run in going:
                run.monitor.on_epoch(run.history)

    for run, best in zip(runs, engine.bests(), strict=True):
        nnx.update(run.network, nnx.state(engine.layout.merge(*best)))


def _epoch(engine: Stepwise | Batched, runs: Sequence[TrainingRun]) -> None:
    training, validation = zip(*(run.next_epoch() for run in runs), strict=True)
    with in_precision(runs[0].plan.precision):
        trained, validated = engine.epoch(training, validation)
    better = np.zeros(len(runs), bool)
    for lane, run in enumerate(runs):
        if run.going:
            scores = _mean(trained[lane], training[lane]) | _mean(validated[lane], validation[lane], "val_")
            better[lane] = run.record(scores, len(training[lane]))
    engine.keep(better)


def _mean(scores: np.ndarray, steps: Sequence[Step], prefix: str = "") -> dict[str, float]:
    """Mean loss and accuracy over the real examples of these steps."""
    if not steps:
        return {}
    counts = [np.count_nonzero(step.weights) for step in steps]
    loss, accuracy = np.average(scores[: len(steps)], axis=0, weights=counts)
    return {f"{prefix}loss": float(loss), f"{prefix}accuracy": float(accuracy)}

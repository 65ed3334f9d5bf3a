"""Epochs, early stopping and resuming."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax import checkpoint
from sarjax.training.step import Batch, Objective, Stepper, batches

Arrays = tuple[np.ndarray, ...]


class DivergedError(ArithmeticError):
    """The loss stopped being a finite number."""


@dataclass(frozen=True)
class Plan:
    """How long and how fast to train."""

    epochs: int
    batch_size: int
    learning_rate: float
    patience: int = 5  # epochs without a better validation loss before stopping


@dataclass
class History:
    """A record of a training. Each epoch has `loss`, `accuracy` and, if validated, their `val_` forms."""

    epochs: list[dict[str, float]] = field(default_factory=list)
    best: int = -1  # the index of the epoch whose weights were kept
    steps: int = 0
    seconds: float = 0.0  # compiling included


@dataclass(frozen=True)
class Monitor:
    """Watches a training from outside; nothing here changes its result."""

    on_epoch: Callable[[History], None] = lambda history: None
    snapshots: Path | None = None  # a folder for this training alone, to resume from if it is killed
    snapshot_seconds: float = 60.0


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
    started = saved = time.perf_counter()
    rows, validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    stepper, history = Stepper(network, objective), History()
    best = stepper.state[:2]
    if monitor.snapshots and (snapshot := checkpoint.latest_snapshot(monitor.snapshots)):
        (stepper.state, best), stored = checkpoint.restore(snapshot, (stepper.state, best))
        history = History(**stored)
        started -= history.seconds

    while len(history.epochs) < plan.epochs and len(history.epochs) - history.best <= plan.patience:
        epoch = len(history.epochs)
        rng = np.random.default_rng([seed, 1, epoch])
        order = rng.permutation(rows)
        scores = _mean(
            lambda batch: stepper.step(batch, plan.learning_rate), batches(data, order, plan.batch_size, rng)
        )
        history.steps += math.ceil(len(order) / plan.batch_size)
        if len(validation):  # the same random draws each epoch, so that losses compare
            fixed = batches(data, validation, plan.batch_size, np.random.default_rng([seed, 2]))
            scores |= {f"val_{name}": value for name, value in _mean(stepper.evaluate, fixed).items()}
        if not all(map(math.isfinite, scores.values())):
            raise DivergedError(f"the loss is not finite in epoch {epoch + 1}")
        if not len(validation):
            history.best, best = epoch, stepper.state[:2]
        elif not epoch or scores["val_loss"] < history.epochs[history.best]["val_loss"]:
            history.best, best = epoch, _copy(stepper.state[:2])
        history.epochs.append(scores)
        history.seconds = time.perf_counter() - started
        if monitor.snapshots and time.perf_counter() - saved >= monitor.snapshot_seconds:
            checkpoint.save_snapshot(monitor.snapshots, epoch, (stepper.state, best), asdict(history))
            saved = time.perf_counter()
        monitor.on_epoch(history)

    nnx.update(network, nnx.state(stepper.layout.merge(*best)))
    return history


@jax.jit
def _copy(tree: Any) -> Any:
    return jax.tree.map(jax.numpy.copy, tree)


def _mean(score: Callable[[Batch], jax.Array], source: Iterable[Batch]) -> dict[str, float]:
    """Mean loss and accuracy over the real examples. The device is only waited for at the end."""
    scores, counts = zip(*((score(batch), np.count_nonzero(batch.weights)) for batch in source), strict=True)
    loss, accuracy = np.average(jax.device_get(scores), axis=0, weights=counts)
    return {"loss": float(loss), "accuracy": float(accuracy)}

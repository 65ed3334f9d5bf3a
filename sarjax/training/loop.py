"""Epochs, early stopping and resuming."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from sarjax import checkpoint
from sarjax.training.step import Batch, Objective, Stepper, batches

Arrays = tuple[np.ndarray, ...]
AVERAGING_STEPS = 8  # between updates of the moving average
AVERAGING_RATE = 0.07  # so that it remembers about a hundred steps


class DivergedError(ArithmeticError):
    """The loss stopped being a finite number."""


@dataclass(frozen=True)
class Plan:
    """How long and how fast to train."""

    epochs: int
    batch_size: int
    learning_rate: float
    patience: int = 5  # epochs without a better validation loss before stopping
    warmup_epochs: int | None = None  # if given, the rate rises this long, then falls to zero as a cosine
    whole_batches: bool = False  # drop each epoch's remainder, for a loss that cannot mask padding
    averaged: bool = False  # validate and keep a moving average of the weights, to calm tiny batches' noise

    def rate(self, step: int, steps_an_epoch: int) -> float:
        if self.warmup_epochs is None:
            return self.learning_rate
        # On the host: optax's schedule would make every step wait for the device.
        warmup, total = self.warmup_epochs * steps_an_epoch, self.epochs * steps_an_epoch
        if step < warmup:
            return self.learning_rate * step / warmup
        return self.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2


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
    """Watches a training from outside; nothing here changes its result."""

    on_epoch: Callable[[History], object] = lambda history: None
    snapshots: Path | None = None  # a folder for this training alone, to resume from if it is killed
    snapshot_seconds: float = 60.0
    cache: Path | None = None  # a folder, shared between trainings, for work that needs no labels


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
    best, average = stepper.state.weights, _copy(stepper.state.weights) if plan.averaged else None
    if monitor.snapshots and (snapshot := checkpoint.latest_snapshot(monitor.snapshots)):
        like = stepper.state, stepper.state.weights, average
        (stepper.state, best, average), stored = checkpoint.restore(snapshot, like)
        history = History(**stored)
        started -= history.seconds
    steps_an_epoch = (math.floor if plan.whole_batches else math.ceil)(len(rows) / plan.batch_size)

    def step(batch: Batch) -> jax.Array:
        nonlocal average
        scores = stepper.step(batch, plan.rate(history.steps, steps_an_epoch))
        history.steps += 1
        if plan.averaged and not (history.steps % AVERAGING_STEPS and history.steps % steps_an_epoch):
            early_rate = min(1, 4 / (3 + history.steps / AVERAGING_STEPS))  # forgets the first weights fast
            average = _blend(average, stepper.state.weights, np.float32(max(AVERAGING_RATE, early_rate)))
        return scores

    while len(history.epochs) < plan.epochs and len(history.epochs) - history.best <= plan.patience:
        epoch = len(history.epochs)
        rng = np.random.default_rng([seed, 1, epoch])
        order = rng.permutation(rows)[: steps_an_epoch * plan.batch_size]
        scores = _mean(step, batches(data, order, plan.batch_size, rng))
        weights = average or stepper.state.weights
        if len(validation):  # the same random draws each epoch, so that losses compare
            fixed = batches(data, validation, plan.batch_size, np.random.default_rng([seed, 2]))
            validated = _mean(partial(stepper.evaluate, weights=weights), fixed)
            scores |= {f"val_{name}": value for name, value in validated.items()}
        if not all(map(math.isfinite, scores.values())):
            raise DivergedError(f"the loss is not finite in epoch {epoch + 1}")
        if not len(validation):
            history.best, best = epoch, weights
        elif not epoch or scores["val_loss"] < history.epochs[history.best]["val_loss"]:
            history.best, best = epoch, _copy(weights)
        history.epochs.append(scores)
        history.seconds = time.perf_counter() - started
        if monitor.snapshots and time.perf_counter() - saved >= monitor.snapshot_seconds:
            checkpoint.save_snapshot(
                monitor.snapshots, epoch, (stepper.state, best, average), asdict(history)
            )
            saved = time.perf_counter()
        monitor.on_epoch(history)

    nnx.update(network, nnx.state(stepper.layout.merge(*best)))
    return history


@jax.jit
def _copy(tree: Any) -> Any:
    return jax.tree.map(jax.numpy.copy, tree)


@partial(jax.jit, donate_argnums=0)
def _blend(average: Any, weights: Any, rate: Any) -> Any:
    return optax.incremental_update(weights, average, rate)


def _mean(score: Callable[[Batch], jax.Array], source: Iterable[Batch]) -> dict[str, float]:
    """Mean loss and accuracy over the real examples. The device is only waited for at the end."""
    scores, counts = zip(*((score(batch), np.count_nonzero(batch.weights)) for batch in source), strict=True)
    loss, accuracy = np.average(jax.device_get(scores), axis=0, weights=counts)
    return {"loss": float(loss), "accuracy": float(accuracy)}

"""How long and how fast to train, and the steps of each epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

AVERAGING_STEPS = 8  # between updates of the moving average
AVERAGING_RATE = 0.07  # so that it remembers about a hundred steps


class Step(NamedTuple):
    """One batch, as rows of the data. Padding repeats real rows and has weight zero."""

    rows: Any  # (B,)
    weights: Any  # (B,), each example's share of the loss
    seeds: Any  # (B, 2) uint32
    rate: Any = np.float32(0)  # of learning
    blend: Any = np.float32(0)  # how far the moving average then moves towards the weights


def steps_over(order: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[Step]:
    """The rows in `order`, in batches of one shape, so that no data set's size causes compiling.

    The shortfall is spread over the batches, because a last batch of one example has no statistics.
    """
    for rows in np.array_split(order, -(-len(order) // size)) if len(order) else ():
        weights = ((np.arange(size) < len(rows)) / len(rows)).astype(np.float32)
        yield Step(np.resize(rows, size), weights, rng.integers(2**32, size=(size, 2), dtype=np.uint32))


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
    precision: str = "float32"  # of the products

    def epoch(self, rows: np.ndarray, epoch: int, seed: int) -> list[Step]:
        """One epoch's steps. They are drawn on the host, so every device and engine takes the same ones."""
        count = (math.floor if self.whole_batches else math.ceil)(len(rows) / self.batch_size)
        rng = np.random.default_rng([seed, 1, epoch])
        steps = steps_over(rng.permutation(rows)[: count * self.batch_size], self.batch_size, rng)
        return [
            step._replace(rate=np.float32(self.rate(i, count)), blend=np.float32(self._blend(i + 1, count)))
            for i, step in enumerate(steps, epoch * count)
        ]

    def rate(self, step: int, steps_an_epoch: int) -> float:
        if self.warmup_epochs is None:
            return self.learning_rate
        warmup = self.warmup_epochs * steps_an_epoch
        total = self.epochs * steps_an_epoch
        if step < warmup:
            return self.learning_rate * step / warmup
        return self.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2

    def _blend(self, done: int, steps_an_epoch: int) -> float:
        if not self.averaged or (done % AVERAGING_STEPS and done % steps_an_epoch):
            return 0
        return max(AVERAGING_RATE, min(1, 4 / (3 + done / AVERAGING_STEPS)))  # forgets the first weights fast

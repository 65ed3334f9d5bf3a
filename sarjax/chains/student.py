"""Training the network on the labels that the teacher has spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from sarjax.chains.augment import augment
from sarjax.chains.registration import Framing, register
from sarjax.models.norm import Training
from sarjax.training.inference import in_batches
from sarjax.training.step import Batch, Objective

SMOOTHING = 0.05  # of the targets
SHORTEST_EPOCH = 512  # examples


@dataclass(frozen=True)
class Student(Objective):
    """Cross-entropy on a new look at each chip's object."""

    range_axis: int = 0

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        amplitudes, centres, labels = batch.arrays
        images = jax.vmap(partial(augment, range_axis=self.range_axis))(amplitudes, centres, batch.keys)
        logits, _ = network(images, Training(batch.weights, batch.keys) if training else None)
        targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[1]), SMOOTHING)
        return optax.softmax_cross_entropy(logits, targets), logits.argmax(1) == labels

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        return optax.adamw(learning_rate, b2=0.99, weight_decay=0.1, mask=["kernel" in n for n in names])


def examples(chips: np.ndarray, labels: np.ndarray, framing: Framing) -> tuple[np.ndarray, ...]:
    """One epoch's arrays for `Student`. Small classes are repeated, and chips labelled −1 left out."""
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    share = max(sum(map(len, members)), SHORTEST_EPOCH) // len(members)
    rows = np.concatenate([np.resize(rows, max(share, len(rows))) for rows in members])
    return *in_batches(partial(_register, framing), chips[rows]), labels[rows]


@jax.jit
def _register(framing: Framing, chips: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(lambda chip: register(chip, framing))(chips)

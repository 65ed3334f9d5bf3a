"""Training the network on the labels that have spread along the chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from sarjax.matching.config import MatchConfig
from sarjax.matching.registration import Framing, register
from sarjax.methods.chain.augment import augment
from sarjax.methods.chain.config import AugmentConfig, ChainConfig
from sarjax.models.norm import Training
from sarjax.ops.compiling import jit
from sarjax.training.inference import in_batches
from sarjax.training.step import Batch, Objective


@dataclass(frozen=True)
class Student(Objective):
    """Cross-entropy on a new look at each chip's object."""

    range_axis: int
    matching: MatchConfig
    looks: AugmentConfig
    tuning: ChainConfig

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        amplitudes, centres, labels = batch.arrays
        look = partial(augment, range_axis=self.range_axis, matching=self.matching, config=self.looks)
        images = jax.vmap(look)(amplitudes, centres, batch.keys)
        logits, _ = network(images, Training(batch.weights, batch.keys) if training else None)
        targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[1]), self.tuning.smoothing)
        return optax.softmax_cross_entropy(logits, targets), logits.argmax(1) == labels

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        kernels = ["kernel" in name for name in names]
        return optax.adamw(learning_rate, b2=0.99, weight_decay=self.tuning.weight_decay, mask=kernels)


def examples(chips: np.ndarray, labels: np.ndarray, framing: Framing, fewest: int) -> tuple[np.ndarray, ...]:
    """One epoch's arrays for `Student`. Small classes are repeated, and chips labelled −1 left out."""
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    share = max(sum(map(len, members)), fewest) // len(members)
    rows = np.concatenate([np.resize(rows, max(share, len(rows))) for rows in members])
    return *in_batches(partial(_register, framing), chips[rows]), labels[rows]


@jit
def _register(framing: Framing, chips: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(lambda chip: register(chip, framing))(chips)

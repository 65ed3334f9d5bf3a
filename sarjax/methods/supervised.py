"""The control that does no pretraining: SimCLR's ResNet-18, trained on the labelled chips alone."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.estimate import FEWEST_TRIALS, Estimate, wilson
from sarjax.methods.base import Task
from sarjax.methods.network import NetworkEncoder, NetworkMethod
from sarjax.models.layers import WithLogits
from sarjax.models.resnet import ResNet18
from sarjax.preprocess import preprocess
from sarjax.training.classification import Classification
from sarjax.training.loop import History, train
from sarjax.training.plan import Plan
from sarjax.training.step import Batch
from sarjax.training.validation import hold_out_labelled


@dataclass(frozen=True)
class ChipClassification(Classification):
    memory_heavy = True

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        chips, labels = batch.arrays
        return super().loss(network, batch._replace(arrays=(jax.vmap(preprocess)(chips), labels)), training)


@dataclass(frozen=True)
class Supervised(NetworkMethod):
    """Cross-entropy, Adam and early stopping, with no augmentation. It gives the 512 pooled features.

    Parameters
    ----------
    epochs, batch_size, learning_rate, patience
        Of the training.
    validation : float
        The share of each class that is held out.
    precision : "float32" or "bfloat16"
        Of the products in training.
    """

    epochs: int = 60
    batch_size: int = 32
    learning_rate: float = 1e-3
    patience: int = 10
    validation: float = 0.15
    precision: str = "float32"

    name = "supervised"
    best_head = "linear"
    learns_from = "labels"

    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        return ResNet18(rngs=rngs)

    def _train(self, task: Task) -> tuple[nnx.Module, History]:
        chips = task.pool.pixels[task.labels >= 0]
        labels = task.labels[task.labels >= 0]
        rngs = nnx.Rngs(task.seed)
        network = WithLogits(self.build(rngs=rngs), int(labels.max()) + 1, rngs=rngs)
        plan = Plan(self.epochs, self.batch_size, self.learning_rate, self.patience, precision=self.precision)
        held_out = hold_out_labelled(labels, self.validation, task.seed)
        return network.body, train(
            network, ChipClassification(), (chips, labels), held_out, plan, task.seed, task.monitor
        )

    def _fit(self, task: Task) -> NetworkEncoder:
        encoder = super()._fit(task)
        given = task.labels >= 0
        trials = int(hold_out_labelled(task.labels[given], self.validation, task.seed).sum())
        apart = len(np.unique(task.groups[given])) == given.sum()  # its validation knows nothing of groups
        if apart and trials >= FEWEST_TRIALS and (accuracy := encoder.history.val_accuracy) is not None:
            encoder.estimate = Estimate(accuracy, *wilson(accuracy, trials), trials)
        return encoder

"""The paper's SimCLR baseline (section 3.4), and its untrained control."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sarjax.methods.base import Task
from sarjax.methods.network import NetworkMethod
from sarjax.models.layers import Dense
from sarjax.models.norm import BatchNorm, Training
from sarjax.models.resnet import ResNet18
from sarjax.preprocess import preprocess
from sarjax.training.loop import History, train
from sarjax.training.plan import Plan
from sarjax.training.step import Batch, Objective
from sarjax.transforms import TASKS, views


class SimclrNetwork(nnx.Module):
    """The encoder and its 512 → 2048 → 128 projection."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.encoder = ResNet18(rngs=rngs)
        self.hidden = Dense(ResNet18.features, 2048, rngs=rngs)
        self.norm = BatchNorm(2048)
        self.embed = Dense(2048, 128, rngs=rngs)

    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        return self.embed(jax.nn.relu(self.norm(self.hidden(self.encoder(images, training)), training)))


def two_views(chip: jax.Array, key: jax.Array) -> jax.Array:
    """(2, H, H): one chip under two different transforms, chosen at random."""
    choice_key, view_key = jax.random.split(key)
    return views(chip, view_key)[jax.random.choice(choice_key, len(TASKS), (2,), replace=False)]


@dataclass(frozen=True)
class SimclrObjective(Objective):
    """NT-Xent, minimised by LARS. Accuracy is how often a view's nearest neighbour is its partner."""

    temperature: float = 0.5

    memory_heavy = True

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        pairs = jax.vmap(two_views)(jax.vmap(preprocess)(batch.arrays[0]), batch.keys)
        chip = jnp.repeat(jnp.arange(len(pairs)), 2)
        mode = Training(batch.weights[chip] / 2, batch.keys[chip]) if training else None
        embeddings = network(pairs.reshape(-1, *pairs.shape[2:]), mode)
        loss = optax.losses.ntxent(embeddings, chip, self.temperature)
        directions = embeddings / jnp.linalg.norm(embeddings, axis=1, keepdims=True)
        nearest = (embeddings @ directions.T - jnp.diag(jnp.full(len(chip), jnp.inf))).argmax(1)
        return jnp.full(len(pairs), loss), (chip[nearest] == chip).reshape(-1, 2).mean(1)

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        # LARS's scaling would all but freeze biases and batch-norm parameters, so they are left out of it.
        kernels = ["kernel" in name for name in names]
        return optax.lars(learning_rate, 1e-6, kernels, 0.001, trust_ratio_mask=kernels, momentum=0.9)


@dataclass(frozen=True)
class SimclrUntrained(NetworkMethod):
    """SimCLR's ResNet-18 with the weights that the same seed would start training from."""

    name = "simclr_untrained"
    best_head = "linear"

    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        return ResNet18(rngs=rngs)


@dataclass(frozen=True)
class Simclr(SimclrUntrained):
    """Contrastive pretraining of a one-channel ResNet-18, for a fixed number of epochs.

    Parameters
    ----------
    epochs : int
    batch_size : int
        Or half the pool, if that is less.
    learning_rate : float
        For a batch of 256, and in proportion for others.
    warmup_epochs : int
        Or half the epochs, if that is less.
    temperature : float
        Of NT-Xent.
    precision : "float32" or "bfloat16"
        Of the products in training.
    """

    epochs: int = 200
    batch_size: int = 64
    learning_rate: float = 0.3
    warmup_epochs: int = 10
    temperature: float = 0.5
    precision: str = "float32"

    name = "simclr"
    learns_from = "pool"

    def plan(self, chips: int) -> Plan:
        if chips < 4:
            raise ValueError(f"SimCLR needs at least 4 chips to contrast, and the pool has {chips}")
        size = min(self.batch_size, chips // 2)
        warmup = min(self.warmup_epochs, self.epochs // 2)
        return Plan(
            self.epochs,
            size,
            self.learning_rate * size / 256,
            warmup_epochs=warmup,
            whole_batches=True,
            precision=self.precision,
        )

    def _train(self, task: Task) -> tuple[nnx.Module, History]:
        chips = task.pool.pixels
        plan = self.plan(len(chips))
        network = SimclrNetwork(rngs=nnx.Rngs(task.seed))
        objective = SimclrObjective(self.temperature)
        nothing = np.zeros(len(chips), bool)
        return network.encoder, train(network, objective, (chips,), nothing, plan, task.seed, task.monitor)

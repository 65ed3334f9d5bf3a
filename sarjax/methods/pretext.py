"""The paper's method: learn to tell which of nine transforms a chip went through."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.methods.base import Task
from sarjax.methods.network import NetworkMethod
from sarjax.models.pretext_cnn import PretextEncoder, PretextNetwork
from sarjax.ops.precision import fastest_precision
from sarjax.preprocess import preprocess
from sarjax.training.classification import cross_entropy
from sarjax.training.devices import on_host
from sarjax.training.loop import History, train
from sarjax.training.plan import Plan
from sarjax.training.step import Batch, Objective
from sarjax.training.validation import hold_out_pool
from sarjax.transforms import TASKS, describe_tasks, resolve_tasks, views


@dataclass(frozen=True)
class PretextObjective(Objective):
    """Cross-entropy over every view of every chip in the batch."""

    tasks: tuple[str, ...] = TASKS
    splittable = True

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        chips = jax.vmap(preprocess)(batch.arrays[0])
        count = len(self.tasks)
        images = jax.vmap(partial(views, tasks=self.tasks))(chips, batch.keys)
        logits = network(images.reshape(-1, *chips.shape[1:])).reshape(-1, count, count)
        losses, correct = cross_entropy(logits, jnp.broadcast_to(jnp.arange(count), logits.shape[:2]))
        return losses.mean(1), correct.mean(1)


@dataclass(frozen=True)
class Pretext(NetworkMethod):
    """Section 3.3: Table 2's network, Adam, and early stopping on chips held out of the pool.

    Parameters
    ----------
    tasks : tuple of str
        The transforms to tell apart, or groups of them.
    epochs, batch_size, learning_rate, patience
        Of the training. A batch is so many chips, each with all its views.
    validation : float
        The share of the pool that is held out.
    precision : "float32" or "bfloat16"
        Of the products in training. Left out, bfloat16 on a CPU that has it.
    """

    tasks: tuple[str, ...] = TASKS
    epochs: int = 60
    batch_size: int = 16
    learning_rate: float = 1e-3
    patience: int = 5
    validation: float = 0.15
    precision: str = field(default_factory=fastest_precision)

    name = "pretext"
    learns_from = "pool"

    def __post_init__(self) -> None:
        object.__setattr__(self, "tasks", resolve_tasks(self.tasks))

    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        return PretextEncoder(rngs=rngs)

    def _train(self, task: Task) -> tuple[nnx.Module, History]:
        if len(self.tasks) == 1:
            return super()._train(task)
        chips = task.pool.pixels
        with on_host():
            network = PretextNetwork(len(self.tasks), rngs=nnx.Rngs(task.seed))
        plan = Plan(self.epochs, self.batch_size, self.learning_rate, self.patience, precision=self.precision)
        held_out = hold_out_pool(len(chips), self.validation, task.seed)
        history = train(
            network, PretextObjective(self.tasks), (chips,), held_out, plan, task.seed, task.monitor
        )
        return network.encoder, history

    @property
    def note(self) -> str:
        return "untrained encoder: one task gives no gradient" if len(self.tasks) == 1 else ""

    def columns(self) -> dict[str, Any]:
        return {"tasks": describe_tasks(self.tasks)}

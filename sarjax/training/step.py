"""One optimiser step and one evaluation step, as pure functions of flat lists of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

Arrays = tuple[np.ndarray, ...]  # a data set: each has one row an example
Weights = tuple[list[Any], list[Any]]  # a network's parameters, and its other variables


class Batch(NamedTuple):
    """A fixed number of examples. Padding repeats real examples and has weight zero."""

    arrays: tuple[Any, ...]  # each has one row an example
    weights: Any  # (B,), each example's share of the loss
    seeds: Any  # (B, 2) uint32

    @property
    def keys(self) -> jax.Array:
        """One random key for each example."""
        return jax.random.wrap_key_data(self.seeds, impl="threefry2x32")


class Objective:
    """What to minimise, and with which optimiser. Subclasses are frozen dataclasses, to key compiled code."""

    # Whether examples never interact (no batch statistics, no negatives) and a batch is worth splitting.
    splittable: ClassVar[bool] = False
    # Whether a step needs so much scratch memory that a CPU should loop over steps in one call, to reuse it.
    memory_heavy: ClassVar[bool] = False

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        """Each example's loss and accuracy, both of shape (B,)."""
        raise NotImplementedError

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        """The optimiser of a list of parameters, whose paths in the network are `names`."""
        return optax.adam(learning_rate)


class State(NamedTuple):
    """Everything a step changes, as flat lists, which `jax.jit` dispatches faster than modules."""

    params: list[Any]
    statistics: list[Any]
    optimizer: Any

    @property
    def weights(self) -> Weights:
        return self.params, self.statistics


class Carry(NamedTuple):
    """All the arrays of one training."""

    state: State
    best: Weights
    average: Weights | None

    @property
    def judged(self) -> Weights:
        """The weights that are validated, and kept if they are the best."""
        return self.average or self.state.weights


@dataclass(frozen=True, eq=False)
class Layout:
    """What rebuilds a network from its flat lists. Like networks share one, so no step hashes a graph."""

    graph: nnx.GraphDef
    params: Any
    statistics: Any

    @property
    def names(self) -> list[str]:
        paths = jax.tree.leaves_with_path(self.params.unflatten(range(self.params.num_leaves)))
        return [jax.tree_util.keystr(path, simple=True, separator="/") for path, _ in paths]

    def merge(self, params: list[Any], statistics: list[Any]) -> Any:
        return nnx.merge(self.graph, self.params.unflatten(params), self.statistics.unflatten(statistics))


_shared_layout = cache(Layout)


def flatten(network: nnx.Module) -> tuple[Layout, list[Any], list[Any]]:
    """Split a network into its layout, its parameters and its other variables."""
    graph, state = nnx.split(network)
    params, statistics = nnx.split_state(state, nnx.Param, ...)
    layout = _shared_layout(graph, jax.tree.structure(params), jax.tree.structure(statistics))
    return layout, jax.tree.leaves(params), jax.tree.leaves(statistics)


def start(layout: Layout, objective: Objective, averaged: bool, weights: Weights) -> Carry:
    """Copies of the network's arrays, which steps may then overwrite in place."""
    (params, statistics), best, average = jax.tree.map(jnp.copy, (weights,) * 3)
    state = State(params, statistics, objective.optimizer(0.0, layout.names).init(params))
    return Carry(state, best, average if averaged else None)


def _scores(objective: Objective, network: Any, batch: Batch, training: bool) -> jax.Array:
    return (jnp.stack(objective.loss(network, batch, training)) * batch.weights[None]).sum(1)


def evaluate(layout: Layout, objective: Objective, weights: Weights, batch: Batch) -> jax.Array:
    """The batch's mean (loss, accuracy)."""
    return _scores(objective, layout.merge(*weights), batch, False)


def gradients(layout: Layout, objective: Objective, weights: Weights, batch: Batch) -> Any:
    """The parameters' gradients, the other variables after the batch, and its mean (loss, accuracy)."""

    def loss(params: list[Any]) -> Any:
        network = layout.merge(params, weights[1])
        scores = _scores(objective, network, batch, True)
        return scores[0], (flatten(network)[2], scores)

    grads, (statistics, scores) = jax.grad(loss, has_aux=True)(weights[0])
    return grads, statistics, scores


def update(layout: Layout, objective: Objective, state: State, grads: Any, rate: Any) -> State:
    updates, optimizer = objective.optimizer(rate, layout.names).update(grads, state.optimizer, state.params)
    return State(jax.tree.map(jnp.add, state.params, updates), state.statistics, optimizer)

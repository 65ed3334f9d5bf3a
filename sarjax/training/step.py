"""One optimiser step and one evaluation step, compiled once for each network and objective."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

# XLA spreads small operations poorly over a CPU's cores; independent calls from two threads fill the gaps.
THREADS = 2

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


class Layout(NamedTuple):
    """What rebuilds a network from its flat lists."""

    graph: nnx.GraphDef
    params: Any
    statistics: Any

    @property
    def names(self) -> list[str]:
        paths = jax.tree.leaves_with_path(self.params.unflatten(range(self.params.num_leaves)))
        return [jax.tree_util.keystr(path, simple=True, separator="/") for path, _ in paths]

    def merge(self, params: list[Any], statistics: list[Any]) -> Any:
        return nnx.merge(self.graph, self.params.unflatten(params), self.statistics.unflatten(statistics))


def flatten(network: nnx.Module) -> tuple[Layout, list[Any], list[Any]]:
    """Split a network into its layout, its parameters and its other variables."""
    graph, state = nnx.split(network)
    params, statistics = nnx.split_state(state, nnx.Param, ...)
    layout = Layout(graph, jax.tree.structure(params), jax.tree.structure(statistics))
    return layout, jax.tree.leaves(params), jax.tree.leaves(statistics)


def batches(arrays: tuple[np.ndarray, ...], order: np.ndarray, size: int, rng: Any) -> Iterator[Batch]:
    """The examples in `order`, in batches of one shape, so that no data set's size causes compiling.

    The shortfall is spread over the batches, because a last batch of one example has no statistics.
    """
    for rows in np.array_split(order, -(-len(order) // size)):
        weights = ((np.arange(size) < len(rows)) / len(rows)).astype(np.float32)
        padded = np.resize(rows, size)
        seeds = rng.integers(2**32, size=(size, 2), dtype=np.uint32)
        yield Batch(tuple(array[padded] for array in arrays), weights, seeds)


class Stepper:
    """Trains one network on one objective. `state` stays on the device between steps."""

    def __init__(self, network: nnx.Module, objective: Objective) -> None:
        self.layout, params, statistics = flatten(network)
        self.objective = objective
        self.state = _initial_state(self.layout, objective, params, statistics)
        split = objective.splittable and jax.default_backend() == "cpu"
        self._threads = ThreadPoolExecutor(THREADS) if split else None

    def step(self, batch: Batch, learning_rate: float) -> jax.Array:
        """Update the state. Returns the batch's mean (loss, accuracy) before the update."""
        rate = np.float32(learning_rate)
        if self._threads is None or len(batch.weights) % THREADS:
            self.state, scores = _step(self.layout, self.objective, self.state, batch, rate)
            return scores
        parts = list(self._threads.map(partial(self._part_gradients, batch), range(THREADS)))
        self.state, scores = _apply_parts(self.layout, self.objective, self.state, parts, rate)
        return scores

    def _part_gradients(self, batch: Batch, part: int) -> Any:
        batch = jax.tree.map(lambda array: array[part::THREADS], batch)
        params, statistics, _ = self.state
        return jax.block_until_ready(_gradients(self.layout, self.objective, params, statistics, batch))

    def evaluate(self, batch: Batch, weights: Weights) -> jax.Array:
        """The batch's mean (loss, accuracy) under `weights`, with nothing updated."""
        return _evaluate(self.layout, self.objective, *weights, batch)


@partial(jax.jit, static_argnums=(0, 1))
def _initial_state(layout: Layout, objective: Objective, params: list[Any], statistics: list[Any]) -> State:
    """A copy of the network's arrays, which steps may then overwrite in place."""
    params, statistics = jax.tree.map(jnp.copy, (params, statistics))
    return State(params, statistics, objective.optimizer(0.0, layout.names).init(params))


def _scores(objective: Objective, network: Any, batch: Batch, training: bool) -> jax.Array:
    return (jnp.stack(objective.loss(network, batch, training)) * batch.weights[None]).sum(1)


@partial(jax.jit, static_argnums=(0, 1))
def _evaluate(layout: Layout, objective: Objective, params: Any, statistics: Any, batch: Batch) -> jax.Array:
    return _scores(objective, layout.merge(params, statistics), batch, False)


@partial(jax.jit, static_argnums=(0, 1))
def _gradients(layout: Layout, objective: Objective, params: Any, statistics: Any, batch: Batch) -> Any:
    def loss(params: list[Any]) -> Any:
        network = layout.merge(params, statistics)
        scores = _scores(objective, network, batch, True)
        return scores[0], (flatten(network)[2], scores)

    grads, (statistics_after, scores) = jax.grad(loss, has_aux=True)(params)
    return grads, statistics_after, scores


def _apply(
    layout: Layout, objective: Objective, state: State, grads: Any, statistics: Any, rate: Any
) -> State:
    updates, optimizer = objective.optimizer(rate, layout.names).update(grads, state.optimizer, state.params)
    return State(jax.tree.map(jnp.add, state.params, updates), statistics, optimizer)


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _step(layout: Layout, objective: Objective, state: State, batch: Batch, rate: Any) -> Any:
    grads, statistics, scores = _gradients(layout, objective, state.params, state.statistics, batch)
    return _apply(layout, objective, state, grads, statistics, rate), scores


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _apply_parts(layout: Layout, objective: Objective, state: State, parts: list[Any], rate: Any) -> Any:
    grads, _, scores = jax.tree.map(lambda first, *rest: sum(rest, first), *parts)
    return _apply(layout, objective, state, grads, state.statistics, rate), scores

"""The engine for accelerators and memory_heavy steps: runs are lanes of one program, which loops over steps.

The data stays on the device, and the host waits once an epoch. Given several devices, each batch is split
over them; XLA then adds up gradients and batch statistics, and gathers negatives, over the whole batch.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from sarjax.ops.compiling import jit
from sarjax.training import step as pure
from sarjax.training.plan import Plan, Step
from sarjax.training.step import Arrays, Batch, Carry, Layout, Objective, Weights

BLOCK = 32  # the most steps in one call. It is fixed, so that no data set's size causes compiling
_TURNS = threading.Lock()  # two programs that each wait for all the devices could wait for ever


class Batched:
    """Trains networks of one layout, each on its own data. Its arrays have a first axis of lanes."""

    def __init__(
        self,
        networks: Sequence[nnx.Module],
        data: Sequence[Arrays],
        objective: Objective,
        plan: Plan,
        devices: Sequence[Any] = (),
    ) -> None:
        flat = [pure.flatten(network) for network in networks]
        self.layout = flat[0][0]
        self._objective = objective
        self._whole = self._split = None
        if devices:
            count = max(n for n in range(1, len(devices) + 1) if not plan.batch_size % n)
            mesh = Mesh(np.array(devices[:count]), ("examples",))
            self._whole = NamedSharding(mesh, PartitionSpec())
            self._split = NamedSharding(mesh, PartitionSpec(None, None, "examples"))
        self._offsets = np.cumsum([0, *(len(arrays[0]) for arrays in data[:-1])])
        self._data = jax.device_put(tuple(map(np.concatenate, zip(*data, strict=True))), self._whole)
        weights = jax.tree.map(lambda *lanes: np.stack(lanes), *(each[1:] for each in flat))
        carry = _start(self.layout, objective, plan.averaged, jax.device_put(weights, self._whole))
        self._carry: Carry = jax.device_put(carry, self._whole)

    def epoch(self, training: Sequence[list[Step]], validation: Sequence[list[Step]]) -> Any:
        """Take each lane's steps, then validate. Returns the scores of both, as (lanes, steps, 2)."""
        with _TURNS if self._split else nullcontext():
            trained = []
            for block in self._blocks(training):
                self._carry, scores = _train(self.layout, self._objective, self._whole, self._carry, *block)
                trained.append(scores)
            judge = partial(_validate, self.layout, self._objective, self._carry.judged)
            fetched = jax.device_get((trained, [judge(*block) for block in self._blocks(validation)]))
        return [np.concatenate([np.zeros((0, len(training), 2)), *part]).swapaxes(0, 1) for part in fetched]

    def _blocks(self, lanes: Sequence[list[Step]]) -> Iterator[tuple[Any, np.int32]]:
        """(batches, rates, blends) with axes (BLOCK, lanes, ...), and how many steps of them are real."""
        longest = max(lanes, key=len)
        for start in range(0, len(longest), BLOCK):
            block = Step(*(np.zeros((BLOCK, len(lanes), *a.shape), a.dtype) for a in longest[0]))
            for lane, steps in enumerate(lanes):
                for array, values in zip(
                    block, zip(*steps[start : start + BLOCK], strict=True), strict=False
                ):
                    array[: len(values), lane] = values
            rows = block.rows + self._offsets[None, :, None]
            rows, weights, seeds = jax.device_put((rows, block.weights, block.seeds), self._split)
            batches = Batch(_rows_of(self._data, rows), weights, seeds)
            yield (batches, block.rate, block.blend), np.int32(min(BLOCK, len(longest) - start))

    def keep(self, better: np.ndarray) -> None:
        """In these lanes, the weights just validated become the best."""
        self._carry = self._carry._replace(best=_choose(better, self._carry.judged, self._carry.best))

    def bests(self) -> list[Weights]:
        return jax.device_put(_lanes(self._carry.best))

    def carries(self) -> list[Carry]:
        """Copies on the host, which later steps leave alone."""
        return _lanes(self._carry)

    def resume(self, lane: int, carry: Carry) -> None:
        self._carry = jax.device_put(_set_lane(self._carry, lane, jax.device_get(carry)), self._whole)


def _lanes(tree: Any) -> list[Any]:
    arrays, structure = jax.tree.flatten(jax.device_get(tree))
    return [jax.tree.unflatten(structure, map(np.array, lane)) for lane in zip(*arrays, strict=True)]


@jax.jit
def _set_lane(tree: Any, lane: int, values: Any) -> Any:
    return jax.tree.map(lambda array, value: array.at[lane].set(value), tree, values)


@jax.jit
def _rows_of(data: Arrays, rows: jax.Array) -> Arrays:
    return tuple(array[rows] for array in data)


@partial(jit, static_argnums=(0, 1, 2))
def _start(layout: Layout, objective: Objective, averaged: bool, weights: Weights) -> Carry:
    return jax.vmap(partial(pure.start, layout, objective, averaged))(weights)


def _either(first: jax.Array, one: Any, other: Any) -> Any:
    return jax.tree.map(partial(jnp.where, first), one, other)


_choose = jax.jit(jax.vmap(_either))


def _in_lanes(step: Callable[..., Any], lanes: int, *arguments: Any) -> Any:
    """`jax.vmap`, which a single lane goes without: on a CPU it makes a step several times slower."""
    if lanes > 1:
        return jax.vmap(step)(*arguments)
    return jax.tree.map(itemgetter(None), step(*jax.tree.map(itemgetter(0), arguments)))


def _loop(step: Callable[..., Any], carried: Any, block: Any, count: jax.Array) -> tuple[Any, jax.Array]:
    """Like `lax.scan` of `step` over every lane, for only the first `count` steps of the block."""
    lanes = block[1].shape[1]

    def body(index: jax.Array, so_far: Any) -> Any:
        carried, scores = _in_lanes(step, lanes, so_far[0], *jax.tree.map(itemgetter(index), block))
        return carried, so_far[1].at[index].set(scores)

    return jax.lax.fori_loop(0, count, body, (carried, jnp.zeros((BLOCK, lanes, 2))))


@partial(jit, static_argnums=(0, 1, 2), donate_argnums=3)
def _train(layout: Layout, objective: Objective, whole: Any, carry: Carry, block: Any, count: Any) -> Any:
    def step(carry: Carry, batch: Batch, rate: jax.Array, blend: jax.Array) -> Any:
        grads, statistics, scores = pure.gradients(layout, objective, carry.state.weights, batch)
        state = pure.update(layout, objective, carry.state._replace(statistics=statistics), grads, rate)
        if block[1].shape[1] > 1:  # a lane with no step left stands still
            state = _either(batch.weights.any(), state, carry.state)
        average = carry.average and optax.incremental_update(state.weights, carry.average, blend)
        return Carry(state, carry.best, average), scores

    after = _loop(step, carry, block, count)
    return jax.lax.with_sharding_constraint(after, whole) if whole else after


@partial(jit, static_argnums=(0, 1))
def _validate(layout: Layout, objective: Objective, weights: Weights, block: Any, count: Any) -> jax.Array:
    def step(weights: Weights, batch: Batch, *_: Any) -> Any:
        return weights, pure.evaluate(layout, objective, weights, batch)

    return _loop(step, weights, block, count)[1]

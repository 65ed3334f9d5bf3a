"""The engine for one run on a CPU: a compiled call for each step."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from sarjax.training import step as pure
from sarjax.training.devices import THREADS, Threads
from sarjax.training.plan import Plan, Step
from sarjax.training.step import Arrays, Batch, Carry, Layout, Objective, State, Weights

_start = jax.jit(pure.start, static_argnums=(0, 1, 2))
_evaluate = jax.jit(pure.evaluate, static_argnums=(0, 1))
_gradients = jax.jit(pure.gradients, static_argnums=(0, 1))
_advance = jax.jit(pure.advance, static_argnums=(0, 1), donate_argnums=2)
_blend = jax.jit(optax.incremental_update, donate_argnums=1)
_copy = jax.jit(partial(jax.tree.map, jax.numpy.copy))


class Stepwise:
    """It has `Batched`'s methods, and one lane."""

    def __init__(self, network: nnx.Module, data: Arrays, objective: Objective, plan: Plan) -> None:
        self.layout, params, statistics = pure.flatten(network)
        self._objective, self._data = objective, data
        self._carry: Carry = _start(self.layout, objective, plan.averaged, (params, statistics))
        self._threads = Threads() if objective.splittable and not plan.batch_size % THREADS else None

    def epoch(self, training: Sequence[list[Step]], validation: Sequence[list[Step]]) -> Any:
        trained = [self._step(step) for step in training[0]]
        judge = partial(_evaluate, self.layout, self._objective, self._carry.judged)
        return jax.device_get(([trained], [[judge(self._batch(step)) for step in validation[0]]]))

    def _batch(self, step: Step, part: slice = slice(None)) -> Batch:
        return Batch(tuple(a[step.rows[part]] for a in self._data), step.weights[part], step.seeds[part])

    def _step(self, step: Step) -> jax.Array:
        state, best, average = self._carry
        if self._threads is None:
            state, scores = _advance(self.layout, self._objective, state, self._batch(step), step.rate)
        else:
            parts = list(self._threads.map(partial(self._part_gradients, step), range(THREADS)))
            state, scores = _update_from_parts(self.layout, self._objective, state, parts, step.rate)
        if step.blend:
            average = _blend(state.weights, average, step.blend)
        self._carry = Carry(state, best, average)
        return scores

    def _part_gradients(self, step: Step, part: int) -> Any:
        batch = self._batch(step, slice(part, None, THREADS))
        return jax.block_until_ready(
            _gradients(self.layout, self._objective, self._carry.state.weights, batch)
        )

    def keep(self, better: np.ndarray) -> None:
        if better[0]:
            self._carry = self._carry._replace(best=_copy(self._carry.judged))

    def best_of(self, lane: int) -> Weights:
        return self._carry.best

    def carry_of(self, lane: int) -> Carry:
        return self._carry

    def resume(self, lane: int, carry: Carry) -> None:
        self._carry = carry


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _update_from_parts(
    layout: Layout, objective: Objective, state: State, parts: list[Any], rate: Any
) -> Any:
    grads, _, scores = jax.tree.map(lambda first, *rest: sum(rest, first), *parts)
    return pure.update(layout, objective, state, grads, rate), scores

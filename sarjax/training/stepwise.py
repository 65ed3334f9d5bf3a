"""The engine for one run on a CPU: a compiled call for each step."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from sarjax.ops.compiling import jit
from sarjax.training import step as pure
from sarjax.training.devices import THREADS, Threads
from sarjax.training.plan import Plan, Step
from sarjax.training.step import Arrays, Batch, Carry, Layout, Objective, State, Weights

_start = jit(pure.start, static_argnums=(0, 1, 2))
_evaluate = jit(pure.evaluate, static_argnums=(0, 1))
_blend = jit(optax.incremental_update, donate_argnums=1)


class Stepwise:
    """It has `Batched`'s methods, and one lane."""

    def __init__(self, network: nnx.Module, data: Arrays, objective: Objective, plan: Plan) -> None:
        self.layout, params, statistics = pure.flatten(network)
        self._objective = objective
        self._data = data
        self._carry: Carry = _start(self.layout, objective, plan.averaged, (params, statistics))
        parts = THREADS if objective.splittable and not plan.batch_size % THREADS else 1
        self._map: Any = Threads().map if parts > 1 else map
        # Gradients are written in place, because fresh pages are slow.
        self._grads = [jax.device_put(params, may_alias=False) for _ in range(parts)]

    def epoch(self, training: Sequence[list[Step]], validation: Sequence[list[Step]]) -> Any:
        trained = [self._step(step) for step in training[0]]
        judge = partial(_evaluate, self.layout, self._objective, self._carry.judged)
        return jax.device_get(([trained], [[judge(self._batch(step)) for step in validation[0]]]))

    def _batch(self, step: Step, part: slice = slice(None)) -> Batch:
        return Batch(tuple(a[step.rows[part]] for a in self._data), step.weights[part], step.seeds[part])

    def _step(self, step: Step) -> jax.Array:
        state, best, average = self._carry
        parts = list(self._map(partial(self._part_gradients, step), range(len(self._grads))))
        self._grads, statistics, scores = map(list, zip(*parts, strict=True))
        state = state._replace(statistics=statistics[0])
        state, total = _update(self.layout, self._objective, state, (self._grads, scores), step.rate)
        if step.blend:
            average = _blend(state.weights, average, step.blend)
        self._carry = Carry(state, best, average)
        return total

    def _part_gradients(self, step: Step, part: int) -> Any:
        batch = self._batch(step, slice(part, None, len(self._grads)))
        found = _gradients(self.layout, self._objective, self._carry.state.weights, batch, self._grads[part])
        return jax.block_until_ready(found) if len(self._grads) > 1 else found

    def keep(self, better: np.ndarray) -> None:
        if better[0]:  # a whole blend copies in place, with no more compiling
            self._carry = self._carry._replace(
                best=_blend(self._carry.judged, self._carry.best, np.float32(1))
            )

    def bests(self) -> list[Weights]:
        return [self._carry.best]

    def carries(self) -> list[Carry]:
        return [jax.tree.map(np.array, self._carry)]

    def resume(self, lane: int, carry: Carry) -> None:
        self._carry = carry


@partial(jit, static_argnums=(0, 1), donate_argnums=4, keep_unused=True)
def _gradients(layout: Layout, objective: Objective, weights: Weights, batch: Batch, space: Any) -> Any:
    return pure.gradients(layout, objective, weights, batch)


@partial(jit, static_argnums=(0, 1), donate_argnums=2)
def _update(layout: Layout, objective: Objective, state: State, parts: Any, rate: Any) -> Any:
    """A call of its own, because XLA would copy any weights that it updated while gradients read them."""
    grads, scores = (jax.tree.map(lambda first, *rest: sum(rest, first), *each) for each in parts)
    return pure.update(layout, objective, state, grads, rate), scores

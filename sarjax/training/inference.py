"""Running compiled functions and trained networks over any number of examples."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.ops.compiling import jit
from sarjax.training.devices import Threads

Forward = Callable[[Any, jax.Array], Any]  # (network, examples) to outputs; a module-level function
BATCH_SIZE = 64


def in_batches(function: Callable[..., Any], *arrays: np.ndarray, size: int = BATCH_SIZE) -> Any:
    """`function` over all rows of the arrays, in batches of one shape (or alone, for a single row)."""
    count = len(arrays[0])
    size = 1 if count == 1 else size

    def run(start: int) -> Any:
        parts = (array[start : start + size] for array in arrays)
        outputs = function(*(np.resize(part, (size, *part.shape[1:])) for part in parts))
        return jax.tree.map(lambda output: np.asarray(output)[: count - start], outputs)

    first = run(0)  # compiles
    if count <= size:
        return jax.tree.map(np.array, first)
    with Threads() as pool:
        rest = list(pool.map(run, range(size, count, size)))
    return jax.tree.map(lambda *parts: np.concatenate(parts), first, *rest)


def infer(forward: Forward, network: nnx.Module, examples: np.ndarray) -> Any:
    """`forward` over all examples."""
    arrays, structure = jax.tree.flatten(network)
    return in_batches(partial(_forward, forward, structure, arrays), examples.astype(np.float32, copy=False))


@partial(jit, static_argnums=(0, 1))
def _forward(forward: Forward, structure: Any, arrays: list[Any], batch: jax.Array) -> Any:
    return forward(structure.unflatten(arrays), batch)

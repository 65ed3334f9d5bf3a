"""Running a trained network over any number of examples."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.training.step import THREADS, Layout, flatten

Forward = Callable[[Any, jax.Array], jax.Array]  # (network, examples) to outputs; a module-level function
BATCH_SIZE = 64


def infer(forward: Forward, network: nnx.Module, examples: np.ndarray) -> np.ndarray:
    """`forward` over all examples, in batches of one shape (or alone, for a single example)."""
    layout, params, statistics = flatten(network)
    size = 1 if len(examples) == 1 else BATCH_SIZE

    def run(start: int) -> np.ndarray:
        part = examples[start : start + size]
        batch = np.zeros((size, *examples.shape[1:]), np.float32)
        batch[: len(part)] = part
        return np.asarray(_forward(forward, layout, params, statistics, batch))[: len(part)]

    first = run(0)  # compiles
    with ThreadPoolExecutor(THREADS) as threads:
        return np.concatenate([first, *threads.map(run, range(size, len(examples), size))])


@partial(jax.jit, static_argnums=(0, 1))
def _forward(forward: Forward, layout: Layout, params: Any, statistics: Any, batch: jax.Array) -> jax.Array:
    return forward(layout.merge(params, statistics), batch)

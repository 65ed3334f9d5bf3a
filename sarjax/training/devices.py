"""Keeping helper threads on the device of the job that they help."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from sarjax.ops.precision import current_precision, in_precision

# XLA spreads small operations poorly over a CPU's cores; independent calls from two threads fill the gaps.
THREADS = 2


def current_device() -> Any:
    """The one that this thread's work goes to."""
    return jax.default_device.value or jax.local_devices()[0]


class Threads(ThreadPoolExecutor):
    """A pool whose work goes to the caller's device and precision, which JAX keeps for each thread."""

    def __init__(self, count: int = THREADS) -> None:
        super().__init__(count)

    def submit(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        device = jax.default_device.value
        products = jax.default_matmul_precision.value
        precision = current_precision()

        def placed() -> Any:
            with jax.default_device(device), jax.default_matmul_precision(products), in_precision(precision):
                return function(*arguments, **options)

        return super().submit(placed)

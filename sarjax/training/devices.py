"""Which device work goes to: helper threads follow their job, and networks are built on the host."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax

from sarjax.ops.precision import current_precision, in_precision

# XLA spreads small operations poorly over a CPU's cores; independent calls from two threads fill the gaps.
THREADS = 2


def current_device() -> Any:
    """The one that this thread's work goes to."""
    return jax.default_device.value or jax.local_devices()[0]


def on_host() -> AbstractContextManager[Any]:
    """For many tiny operations, each of which would wait its turn behind a GPU's other jobs."""
    try:
        return jax.default_device(jax.devices("cpu")[0])
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out
        return nullcontext()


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

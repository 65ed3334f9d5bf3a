"""Where jobs run: what any worker does with a batch of them, and this machine's devices and cores."""

import atexit
import math
import os
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Any, NamedTuple, Protocol

import jax
import joblib

from experiments.jobs import Job
from experiments.workdir import Workdir
from sarjax import memory
from sarjax.training.loop import History, Monitor
from sarjax.training.together import side_by_side

TOGETHER = 10  # heads in one program on an accelerator
DEVICE_THREADS = 8  # jobs at a time on an accelerator, which would idle while one of them compiles
MOST_THREADS = 4  # jobs at a time on the host's cores
OnEpoch = Callable[[Job, History, float], object]  # also given the job's seconds so far


class Outcome(NamedTuple):
    result: dict[str, Any] | None = None
    seconds: float = 0.0
    error: str = ""
    traceback: str = ""

    @classmethod
    def failure(cls, error: BaseException) -> "Outcome":
        trace = "".join(traceback.format_exception(error))
        return cls(error=f"{type(error).__name__}: {error}", traceback=trace)


class Workers(Protocol):
    together: int  # how many heads they do best to train as one program

    def submit(self, batch: Sequence[Job], rank: int, on_epoch: OnEpoch) -> Any:
        """A future of `perform`'s outcomes. Lower ranks start first."""

    def close(self) -> None:
        """Start nothing more."""


def best_together() -> int:
    return 1 if jax.default_backend() == "cpu" else TOGETHER


def perform(
    batch: Sequence[Job], workdir: Workdir, data_parallel: bool, on_epoch: OnEpoch | None = None
) -> list[Outcome]:
    """Run jobs of one kind side by side. One that fails does not stop the others."""

    def attempt(job: Job) -> Outcome:
        started = time.monotonic()
        monitor = Monitor(
            lambda history: on_epoch and on_epoch(job, history, time.monotonic() - started),
            devices=tuple(jax.local_devices()) if data_parallel and not job.head else (),
        )
        try:
            return Outcome(job.run(workdir, monitor), time.monotonic() - started)
        except Exception as error:
            return Outcome.failure(error)

    with ExitStack() as stack:
        stack.callback(memory.release_freed)
        for key in sorted(job.key for job in batch):  # a killed command's workers may still be at them
            stack.enter_context(workdir.job_lock(key))
        if len(batch) == 1:
            return [attempt(batch[0])]
        return side_by_side([partial(attempt, job) for job in batch])


class LocalWorkers:
    """Threads for each device, and more for the host's cores, where the SVM and the trees run."""

    def __init__(self, workdir: Workdir, jobs: int | None = None, data_parallel: bool = False) -> None:
        self._perform = partial(perform, workdir=workdir, data_parallel=data_parallel)
        devices = jax.local_devices()
        cores = joblib.cpu_count()
        self.together = best_together()
        self._for_devices: PriorityQueue[Any] = PriorityQueue()
        self._for_host = self._for_devices
        if jax.default_backend() == "cpu" or jobs:
            self._queues = [self._for_devices] * (jobs or max(len(devices), min(cores, MOST_THREADS)))
        else:
            each = min(max(1, cores // len(devices)), DEVICE_THREADS)
            spare = min(max(1, cores - len(devices)), MOST_THREADS)
            self._for_host = PriorityQueue()
            self._queues = [self._for_devices] * each * len(devices) + [self._for_host] * spare
        self._order = count()
        self._closed = False
        self._threads = [
            threading.Thread(target=self._serve, args=(queue, devices[i % len(devices)]), daemon=True)
            for i, queue in enumerate(self._queues)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, batch: Sequence[Job], rank: int, on_epoch: OnEpoch) -> Future[list[Outcome]]:
        def watch(*arguments: Any) -> None:
            if self._closed:
                raise CancelledError
            on_epoch(*arguments)

        future: Future[list[Outcome]] = Future()
        queue = self._for_devices if batch[0].needs_device else self._for_host
        queue.put((rank, next(self._order), partial(self._perform, batch, on_epoch=watch), future))
        return future

    def _serve(self, queue: PriorityQueue[Any], device: Any) -> None:
        with jax.default_device(device):
            for _, _, work, future in iter(queue.get, None):
                if self._closed:
                    return
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

    def close(self) -> None:
        self._closed = True
        for queue in self._queues:
            queue.put((-math.inf, next(self._order), None, None))
        for thread in self._threads:
            thread.join(0.2)
        if any(thread.is_alive() for thread in self._threads):
            atexit.register(self._abandon)

    def _abandon(self) -> None:
        """After Ctrl-C, Python would crash in shutting down under a thread that is still inside XLA."""
        if any(thread.is_alive() for thread in self._threads):
            os._exit(130)

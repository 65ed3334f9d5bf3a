"""Turning separate calls of `fit` into one vmapped training, with no change to the methods or the heads."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from sarjax.training.devices import Threads
from sarjax.training.grouping import train_like_runs
from sarjax.training.loop import TRAINER, TrainingRun


def side_by_side[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Call each job in a thread of its own.

    A job that reaches its training waits there for the others. Runs of one kind then train as one program.
    """
    arrivals: SimpleQueue[tuple[TrainingRun, Future[None]] | None] = SimpleQueue()

    def trainer(run: TrainingRun) -> None:
        trained: Future[None] = Future()
        arrivals.put((run, trained))
        trained.result()

    def in_group(job: Callable[[], T]) -> T:
        TRAINER.set(trainer)  # the thread ends with this call of `side_by_side`
        return job()

    with Threads(len(jobs)) as threads:
        results = [threads.submit(in_group, job) for job in jobs]
        for result in results:
            result.add_done_callback(lambda _: arrivals.put(None))
        unfinished = len(jobs)
        while unfinished:
            waiting = list(filter(None, [arrivals.get() for _ in range(unfinished)]))
            unfinished = len(waiting)
            _train_by_kind(waiting)
    return [result.result() for result in results]


def _train_by_kind(waiting: Sequence[tuple[TrainingRun, Future[None]]]) -> None:
    kinds: dict[Any, list[tuple[TrainingRun, Future[None]]]] = defaultdict(list)
    for run, trained in waiting:
        kinds[run.kind].append((run, trained))
    for members in kinds.values():
        for (_, trained), error in zip(members, train_like_runs([run for run, _ in members]), strict=True):
            if error:
                trained.set_exception(error)
            else:
                trained.set_result(None)

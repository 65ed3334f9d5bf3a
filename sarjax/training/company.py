"""Turning separate calls of `fit` into one vmapped training, with no change to the methods or the heads."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from sarjax.training.devices import Threads
from sarjax.training.loop import Run, train_runs

T = TypeVar("T")
Trainer = Callable[[Run], None]


def side_by_side(jobs: Sequence[Callable[[Trainer], T]]) -> list[T]:
    """Call each job, in a thread of its own, with a `trainer` for its `Monitor`.

    A job that reaches its training waits there for the others. Runs of one kind then train as one program.
    """
    arrivals: SimpleQueue[tuple[Run, Future[None]] | None] = SimpleQueue()

    def trainer(run: Run) -> None:
        trained: Future[None] = Future()
        arrivals.put((run, trained))
        trained.result()

    with Threads(len(jobs)) as threads:
        results = [threads.submit(job, trainer) for job in jobs]
        for result in results:
            result.add_done_callback(lambda _: arrivals.put(None))
        unfinished = len(jobs)
        while unfinished:
            waiting = list(filter(None, [arrivals.get() for _ in range(unfinished)]))
            unfinished = len(waiting)
            _train_by_kind(waiting)
    return [result.result() for result in results]


def _train_by_kind(waiting: Sequence[tuple[Run, Future[None]]]) -> None:
    kinds: dict[Any, list[tuple[Run, Future[None]]]] = defaultdict(list)
    for run, trained in waiting:
        kinds[run.kind].append((run, trained))
    for members in kinds.values():
        try:
            train_runs([run for run, _ in members])
        except BaseException as error:  # each job raises it, so that none is left waiting
            for _, trained in members:
                trained.set_exception(error)
        else:
            for _, trained in members:
                trained.set_result(None)

"""Long work on many files, spread over the cores. Reading is mostly Python, so threads would gain nothing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from pathlib import Path

LOT = 64  # files that a process takes at a time
WORTH_SECONDS = 1.5  # of work left; processes take about a third of that to start
MOST_PROCESSES = 8
IDLE_SECONDS = 10  # after which a process ends


def in_lots[T, R](work: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> Iterator[R]:
    """`work`'s results for each lot, in order. It works here, until the rest looks worth other processes."""
    lots = [items[start : start + LOT] for start in range(0, len(items), LOT)]
    for done, lot in enumerate(lots, 1):
        started = time.perf_counter()
        results = work(lot)
        seconds_left = (time.perf_counter() - started) * (len(lots) - done)
        yield from results
        if done > 1 and seconds_left > WORTH_SECONDS:  # the first lot's time includes imports
            yield from _in_processes(work, lots[done:])
            return


def _in_processes[T, R](work: Callable[[T], list[R]], lots: Sequence[T]) -> Iterator[R]:
    import joblib  # slow to import, and a few files need none

    backend, _ = joblib.parallel.get_active_backend()
    count = 1 if backend.nesting_level else min(MOST_PROCESSES, joblib.cpu_count())  # as in a grid search
    parallel = joblib.Parallel(count, "loky", return_as="generator", idle_worker_timeout=IDLE_SECONDS)
    for results in parallel(joblib.delayed(_in_folder)(Path.cwd(), work, lot) for lot in lots):
        yield from results


def _in_folder[T, R](folder: Path, work: Callable[[T], R], lot: T) -> R:
    """A process that is used again may have started in another working folder."""
    with chdir(folder):
        return work(lot)

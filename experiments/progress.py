"""Progress lines, with the time left."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

QUIET_SECONDS = 5.0  # between lines about one job


class Job(NamedTuple):
    """The making of one encoder or head."""

    title: str
    kind: str  # jobs of a kind take about the same time for each chip and epoch
    chips: int
    epochs: int  # at most; one for a job that has none


class Progress:
    """Follows jobs that run one at a time, and estimates the time left from each kind's pace so far."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._total, self._finished, self._epochs = len(jobs), 0, 0
        self._left: Counter[str] = Counter()  # in chips × epochs, like `_done`
        self._done: Counter[str] = Counter()
        self._seconds: dict[str, float] = {}
        for job in jobs:
            self._left[job.kind] += job.chips * job.epochs
        self._started = self._last_work = self._last_line = time.monotonic()

    def epoch(self, job: Job, message: str) -> None:
        self._record_epoch(job)
        if time.monotonic() - self._last_line >= QUIET_SECONDS:
            self._show(job, message)

    def finish(self, job: Job, message: str, failed: bool = False) -> None:
        if not (self._epochs or failed):
            self._record_epoch(job)
        self._left[job.kind] -= job.chips * (job.epochs - self._epochs)  # it stopped early
        self._finished, self._epochs, self._last_work = self._finished + 1, 0, time.monotonic()
        self._show(job, message)

    def _record_epoch(self, job: Job) -> None:
        now = time.monotonic()
        if job.chips:
            self._seconds[job.kind] = self._seconds.get(job.kind, 0) + now - self._last_work
            self._done[job.kind] += job.chips
            self._left[job.kind] -= job.chips
        self._epochs, self._last_work = self._epochs + 1, now

    def _show(self, job: Job, message: str) -> None:
        self._last_line, kinds = time.monotonic(), +self._left
        timed = [kind for kind in kinds if kind in self._seconds]
        seconds = sum(kinds[kind] * self._seconds[kind] / self._done[kind] for kind in timed)
        spent, left = (timedelta(seconds=round(s)) for s in (self._last_line - self._started, seconds))
        estimate = f"up to {left} left" + ("" if len(timed) == len(kinds) else ", plus jobs not yet timed")
        if kinds and not timed:
            estimate = "time left not yet known"
        line = f"[{self._finished}/{self._total}, {spent}, {estimate}] {job.title}: {message}"
        print(line, file=sys.stderr, flush=True)

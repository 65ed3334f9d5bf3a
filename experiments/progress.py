"""Progress lines, with the time left."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

QUIET_SECONDS = 5.0  # between lines about one job


class Progress:
    """Estimates the time left from the pace, so far, of each kind of job (a method, or a head).

    A job's size is in units of its own kind, such as chips × epochs.
    """

    def __init__(self, jobs: Sequence[tuple[str, float]]) -> None:
        self._total, self._finished = len(jobs), 0
        self._left: Counter[str] = Counter()
        self._units: Counter[str] = Counter()
        self._seconds: Counter[str] = Counter()
        for kind, units in jobs:
            self._left.update({kind: units})
        self._started = self._last_work = self._last_line = time.monotonic()

    def advance(self, kind: str, units: float, message: str) -> None:
        """Part of a job is done."""
        self._record(kind, units)
        self.tell(message)

    def tell(self, message: str) -> None:
        """Show that a job is alive, unless a line has just been shown."""
        if time.monotonic() - self._last_line >= QUIET_SECONDS:
            self._show(message)

    def finish(self, kind: str, units: float, message: str, unneeded: float = 0) -> None:
        """A job ended after `units` more work, leaving `unneeded` undone (it stopped early, or failed)."""
        self._record(kind, units)
        self._left.subtract({kind: unneeded})
        self._finished += 1
        self._show(message)

    def seconds_left(self) -> tuple[float, bool]:
        """The estimate for kinds that have been timed, and whether that is all of them."""
        left = +self._left
        timed = [kind for kind in left if self._units[kind]]
        return sum(left[k] * self._seconds[k] / self._units[k] for k in timed), len(timed) == len(left)

    def _record(self, kind: str, units: float) -> None:
        now = time.monotonic()
        if units:
            self._seconds.update({kind: now - self._last_work})
            self._units.update({kind: units})
            self._left.subtract({kind: units})
        self._last_work = now

    def _show(self, message: str) -> None:
        self._last_line = time.monotonic()
        seconds, complete = self.seconds_left()
        spent, left = (timedelta(seconds=round(s)) for s in (self._last_line - self._started, seconds))
        estimate = f"about {left} left" + ("" if complete else ", plus jobs not yet timed")
        print(f"[{self._finished}/{self._total}, {spent}, {estimate}] {message}", file=sys.stderr, flush=True)

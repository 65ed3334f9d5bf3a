"""Progress lines, with the time left."""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from datetime import timedelta
from typing import NamedTuple

QUIET_SECONDS = 5.0  # between lines about epochs


class Size(NamedTuple):
    """How much work a job is."""

    kind: str  # jobs of a kind take about the same time for each chip and epoch
    chips: int
    epochs: int  # at most; one for a job that has none


class Progress:
    """Follows jobs from any thread. The time left comes from each kind's pace, and how jobs overlap."""

    def __init__(self, sizes: Mapping[Hashable, Size]) -> None:
        self._sizes = sizes
        self._finished = 0
        self._lock = threading.Lock()
        self._so_far: dict[Hashable, tuple[int, float]] = {}  # each job's epochs and seconds
        self._left: Counter[str] = Counter()  # in chips × epochs, like `_done`
        self._done: Counter[str] = Counter()
        self._seconds: dict[str, float] = defaultdict(float)
        for size in sizes.values():
            self._left[size.kind] += size.chips * size.epochs
        self._started = self._last_line = time.monotonic()

    def epoch(self, job: Hashable, message: str, seconds: float) -> None:
        with self._lock:
            self._advance(job, 1, seconds)
            if time.monotonic() - self._last_line >= QUIET_SECONDS:
                self._show(job, message)

    def finish(self, job: Hashable, message: str, seconds: float = 0.0) -> None:
        """A job that failed gives no seconds. One that reported no epoch counts as having run them all."""
        with self._lock:
            size = self._sizes[job]
            if seconds and job not in self._so_far:
                self._advance(job, size.epochs, seconds)
            self._left[size.kind] -= size.chips * (size.epochs - self._so_far.pop(job, (0, 0))[0])
            self._finished += 1
            self._show(job, message)

    def _advance(self, job: Hashable, epochs: int, seconds: float) -> None:
        size = self._sizes[job]
        epochs_before, seconds_before = self._so_far.get(job, (0, 0))
        self._so_far[job] = epochs_before + epochs, seconds
        if size.chips:
            self._seconds[size.kind] += seconds - seconds_before
            self._done[size.kind] += size.chips * epochs
            self._left[size.kind] -= size.chips * epochs

    def _show(self, job: Hashable, message: str) -> None:
        self._last_line = time.monotonic()
        kinds = +self._left
        elapsed = self._last_line - self._started
        timed = [kind for kind in kinds if self._done[kind]]
        seconds = sum(kinds[kind] * self._seconds[kind] / self._done[kind] for kind in timed)
        overlap = max(1, sum(self._seconds.values()) / max(elapsed, 1e-9))
        spent, left = (timedelta(seconds=round(s)) for s in (elapsed, seconds / overlap))
        estimate = f"up to {left} left" + ("" if len(timed) == len(kinds) else ", plus jobs not yet timed")
        if kinds and not timed:
            estimate = "time left not yet known"
        line = f"[{self._finished}/{len(self._sizes)}, {spent}, {estimate}] {job}: {message}"
        print(line, file=sys.stderr, flush=True)

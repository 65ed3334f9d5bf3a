"""A guide's opinions, worked out in the background, so that labelling never waits long for one."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from data_builder.paths import log
from sarjax.labelling.guide import Check, Guesses, Guide

QUEUE = 6  # picks that are kept, for when the next opinion is late


class Labels(NamedTuple):
    """All that an opinion depends on. Its arrays are in the pool's order."""

    version: int
    classes: list[str]
    numbers: np.ndarray  # indices into `classes`, or −1
    junk: np.ndarray
    groups: np.ndarray
    skipped: tuple[int, ...]


class Opinion(NamedTuple):
    picks: list[int]
    guesses: Guesses | None


class Latest[T]:
    """A thread that does some work on the latest labels, and passes over those that are outdated."""

    def __init__(self, work: Callable[[Labels], T], labels: Labels) -> None:
        self.done = labels, work(labels)
        self._work = work
        self._wanted = labels
        self._busy = False
        self._changed = threading.Condition()

    @property
    def is_fresh(self) -> bool:
        return self.done[0] is self._wanted

    def ask(self, labels: Labels) -> None:
        with self._changed:
            self._wanted = labels
            if not self._busy:
                self._busy = True
                threading.Thread(target=self._catch_up, daemon=True).start()

    def wait(self, seconds: float | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy, seconds)

    def _catch_up(self) -> None:
        while self._busy:
            labels = self._wanted
            try:
                self.done = labels, self._work(labels)
            except Exception:  # the labels are safe on disk, and labelling can go on
                log.exception("The guesses could not follow the labels")
            with self._changed:
                if labels is self._wanted:
                    self._busy = False
                    self._changed.notify_all()
                    return


def opinion(guide: Guide, labels: Labels) -> Opinion:
    junk = np.flatnonzero(labels.junk).tolist()
    picks = guide.worth_labelling(labels.numbers, QUEUE, junk, labels.skipped)
    return Opinion(picks, guide.guess(labels.numbers) if labels.classes else None)


def check(guide: Guide, labels: Labels) -> Check:
    return guide.check(labels.numbers, labels.groups) if len(labels.classes) > 1 else Check()

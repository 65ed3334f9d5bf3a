"""What one who labels a pool can ask of it. Rows are the pool's, and labels are 0 to K − 1, or −1."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sarjax.estimate import Estimate


class Guesses(NamedTuple):
    probabilities: np.ndarray  # (N, K)
    reached: np.ndarray  # (N,): whether the labels speak for it
    unknown: np.ndarray  # (N,): whether it is like no class


class Check(NamedTuple):
    estimate: Estimate | None = None
    doubted: Mapping[int, int] = {}  # rows whose labels the others contradict, each with its likelier class


class Guide(Protocol):
    found: str  # what the pool holds
    objects: bool  # or else ground, whose brightness tells most

    def worth_labelling(
        self, labels: np.ndarray, count: int, waiting: Sequence[int] = (), skipped: Sequence[int] = ()
    ) -> list[int]:
        """Up to `count` more chips. Those `waiting` count as labelled, and the `skipped` are passed over."""

    def alike(self, row: int, count: int, among: np.ndarray | None = None) -> np.ndarray:
        """The other rows that are most like this one, best first."""

    def guess(self, labels: np.ndarray) -> Guesses:
        """From labels of one class or more. It is quick."""

    def check(self, labels: np.ndarray, groups: np.ndarray) -> Check:
        """Try labels of two classes or more against each other."""


def closest(distances: np.ndarray, row: int, count: int, among: np.ndarray | None) -> np.ndarray:
    """For `Guide.alike`, from that row's distance to every other."""
    rows = np.arange(len(distances)) if among is None else among
    rows = rows[(rows != row) & np.isfinite(distances[rows])]
    return rows[np.argsort(distances[rows], kind="stable")[:count]]

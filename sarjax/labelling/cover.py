"""The guide to a pool with no chains, where typical chips and doubtful ones are worth labelling."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from sarjax.classifier.novelty import DistanceNovelty
from sarjax.kernel_ridge import Kernel, KernelRidge
from sarjax.labelling.guide import Check, Guesses, closest
from sarjax.methods.auto import Auto
from sarjax.methods.auto.ridge import RidgeEncoder
from sarjax.methods.base import Task

CANDIDATES = 3072  # chips of the pool, which is in a random order, that picks come from
DOUBT = 0.5  # the gap between a chip's two best scores at which it counts e times less
SURE = 0.8  # the probability at which the labels are said to reach a chip


class Cover:
    """Picks among chips with these features."""

    def __init__(self, kernel: Kernel, features: np.ndarray, penalty: float) -> None:
        self._kernel = kernel
        self._features = features
        self._penalty = penalty
        self._candidates = np.zeros(0, int)
        self._likeness = np.zeros((0, 0), np.float32)  # among those, which is kept while enough are free

    def worth_labelling(
        self, labels: np.ndarray, count: int, waiting: Sequence[int] = (), skipped: Sequence[int] = ()
    ) -> list[int]:
        """Up to `count` chips, each the one that brings the most others nearer to a labelled chip.

        Once two classes have labels, chips count by how unsure of them a model is.
        """
        kernel = self._kernel
        features = self._features
        labelled = np.flatnonzero(labels >= 0)
        taken = np.union1d(labelled, np.array([*waiting, *skipped], int))
        wanted = np.setdiff1d(np.arange(len(labels)), taken)[: max(CANDIDATES, count)]
        if np.isin(wanted, self._candidates).sum() < min(len(wanted), max(count, CANDIDATES // 2)):
            self._candidates = wanted
            self._likeness = kernel(features[wanted], features[wanted])
        rows = self._candidates
        free = ~np.isin(rows, taken)
        nearest = kernel(features[rows], features[taken]).max(1, initial=0)
        weights = np.ones(len(rows), np.float32)
        if len(classes := np.unique(labels[labelled])) > 1:
            known = np.searchsorted(classes, labels[labelled])
            ridge = KernelRidge.fit(kernel, features[labelled], known, np.ones(len(known)), self._penalty)
            scores = np.sort(ridge(features[rows]))
            weights = np.exp((scores[:, -2] - scores[:, -1]) / DOUBT).astype(np.float32)
        picks = []
        for _ in range(min(count, int(free.sum()))):
            gains = np.maximum(self._likeness, nearest[None]) @ weights
            pick = np.where(free, gains, -1).argmax()
            picks.append(int(rows[pick]))
            free[pick] = False
            nearest = np.maximum(nearest, self._likeness[pick])
        return picks

    def alike(self, row: int, count: int, among: np.ndarray | None = None) -> np.ndarray:
        others = slice(None) if among is None else among
        distances = np.full(len(self._features), np.inf)
        distances[others] = -self._kernel(self._features[row : row + 1], self._features[others])[0]
        return closest(distances, row, count, among)


class CoverGuide(Cover):
    """A `Guide`. It has the regression of `auto`, less the second look at each labelled object."""

    def __init__(self, method: Auto, task: Task) -> None:
        self._describer, features, _ = method.describe(task)
        super().__init__(self._describer.kernel(method.tuning), features, method.tuning.penalty)
        self.found = self._describer.found
        self.objects = self._describer.objects
        self._method = method
        self._task = task

    @cached_property
    def _outliers(self) -> np.ndarray:
        return DistanceNovelty.outliers(self._features, self._task.groups)

    def _fitted(self, labels: np.ndarray, groups: np.ndarray) -> RidgeEncoder:
        task = self._task._replace(labels=labels, groups=groups)
        tuning = replace(self._method.tuning, margin_cut=0)
        return RidgeEncoder.fit(self._describer, self._features, task, tuning, self._method)

    def guess(self, labels: np.ndarray) -> Guesses:
        if labels.max() == 0:  # one class tells nothing apart
            return Guesses(np.ones((len(labels), 1)), labels >= 0, self._outliers)
        probabilities = self._fitted(labels, self._task.groups).scores(self._features)
        return Guesses(probabilities, (probabilities.max(1) >= SURE) | (labels >= 0), self._outliers)

    def check(self, labels: np.ndarray, groups: np.ndarray) -> Check:
        encoder = self._fitted(labels, groups)
        return Check(encoder.estimate, encoder.findings.doubted)

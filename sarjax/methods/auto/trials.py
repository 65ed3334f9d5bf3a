"""Choices that `auto` leaves to the labels, by trying its regression on those that it holds out."""

from typing import NamedTuple

import numpy as np

from sarjax.estimate import folds_of
from sarjax.kernel_ridge import MOST_CENTRES, first_of_each_class, held_out_scores, targets
from sarjax.methods.auto.config import AutoConfig
from sarjax.methods.auto.describer import Describer
from sarjax.methods.base import Task

FOLDS = 10


class Weighting(NamedTuple):
    weights: np.ndarray  # of each label
    penalty: float  # the ridge

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, by_group: bool, config: AutoConfig) -> "Weighting":
        """Each of these labelled rows counts once, or else each of their groups does."""
        if not by_group:
            return cls(task.weights[rows], config.penalty)
        labels = task.labels[rows]
        _, group, sizes = np.unique(task.groups[rows], return_inverse=True, return_counts=True)
        shares = 1 / sizes[group]
        # The regression scales weights to the count of the smallest class, which is now worth less.
        repeats = np.bincount(labels).min() / np.bincount(labels, shares).min()
        return cls(task.weights[rows] * shares, config.penalty * repeats)


class Trial(NamedTuple):
    """The choices that erred least, and the held-out scores that they gave."""

    only_band: int | None  # the band that tells the classes apart, if one does so alone
    by_group: bool  # see `Weighting`
    rows: np.ndarray  # the labelled rows that were tried
    fair: np.ndarray  # for each, whether its class kept a label while its group was held out
    scores: np.ndarray  # (rows, classes), each without its fold
    scores_alone: np.ndarray  # each without its own label only, so that its group may vouch for it

    @classmethod
    def best(cls, describer: Describer, features: np.ndarray, task: Task, config: AutoConfig) -> "Trial":
        """The band is chosen first, and then the weighting."""
        labelled = np.flatnonzero(task.labels >= 0)
        rows = labelled[first_of_each_class(task.labels[labelled], MOST_CENTRES)]
        labels = task.labels[rows]
        wanted = targets(labels, task.classes)
        folds = FOLDS + np.arange(len(rows))  # a row that cannot be spared has a fold of its own
        for fold, hidden in enumerate(folds_of(labels, task.groups[rows], FOLDS)):
            folds[hidden] = fold

        def gram_of(band: int | None) -> np.ndarray:
            return describer.kernel(config, band)(features[rows], features[rows])

        def held_out(gram: np.ndarray, by_group: bool, folds: np.ndarray) -> np.ndarray:
            return held_out_scores(gram, labels, *Weighting.of(task, rows, by_group, config), folds)

        def error(scores: np.ndarray) -> float:
            return float(np.square(scores - wanted).mean())

        only_band = None
        gram = gram_of(None)
        scores = held_out(gram, False, folds)
        to_beat = config.band_advantage * error(scores)
        for band in range(describer.bands if describer.bands > 1 else 0):
            its_gram = gram_of(band)
            its_scores = held_out(its_gram, False, folds)
            if error(its_scores) < to_beat:
                only_band = band
                gram = its_gram
                scores = its_scores
                to_beat = error(scores)
        scores_alone = held_out(gram, False, np.arange(len(rows)))

        # Many copies of one object should count once, but many tiles of one site each tell more.
        has_groups = len(np.unique(task.groups[rows])) < len(rows)
        grouped = held_out(gram, True, folds) if has_groups else scores
        by_group = error(grouped) < config.group_advantage * error(scores)
        return cls(only_band, by_group, rows, folds < FOLDS, grouped if by_group else scores, scores_alone)

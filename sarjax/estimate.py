"""An accuracy that was measured on held-out answers, with its interval."""

from typing import NamedTuple

import numpy as np

Z = 1.96  # standard errors on each side, for 95%
FEWEST_TRIALS = 6
ALIKE_IN_GROUP = 0.2  # how alike the outcomes of two chips of one group are taken to be, as a correlation


class Estimate(NamedTuple):
    """Balanced accuracy: the mean of the classes' recalls."""

    accuracy: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> "Estimate":
        groups = np.arange(len(labels)) if groups is None else groups
        recalls = []
        worth = []  # each class's chips, as so many independent ones
        for label in np.unique(labels):
            rows = labels == label
            recalls.append(np.mean(predicted[rows] == label))
            sizes = np.unique(groups[rows], return_counts=True)[1]
            worth.append(rows.sum() / (1 + ALIKE_IN_GROUP * (np.square(sizes).sum() / rows.sum() - 1)))
        accuracy = float(np.mean(recalls))
        return cls(accuracy, *wilson(accuracy, len(worth) ** 2 / np.reciprocal(worth).sum()), len(labels))

    @classmethod
    def held_out(
        cls, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, classes: int
    ) -> "Estimate | None":
        """None if the trials are too few to tell, or leave out most of the classes."""
        if len(labels) < FEWEST_TRIALS or len(np.unique(labels)) <= classes / 2:
            return None
        return cls.of(predicted, labels, groups)

    def confidence(self, classes: int) -> float:
        """How sure to be on average: not below chance, and not certain after a few trials."""
        return float(np.clip(self.accuracy, 1 / classes, 1 - 0.25 / self.trials))

    def __str__(self) -> str:
        return f"{self.accuracy:.0%} (95% interval {self.low:.0%} to {self.high:.0%})"


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share of so many trials (Wilson, 1927)."""
    centre = share + Z**2 / (2 * count)
    half = Z * np.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    low, high = np.clip(np.array([centre - half, centre + half]) / (1 + Z**2 / count), 0, 1)
    return float(min(low, share)), float(max(high, share))


def can_be_held_out(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each labelled chip, whether its class has a label outside its group."""
    pairs = np.unique(np.stack([labels, groups]), axis=1)
    return np.bincount(pairs[0])[labels] > 1


def folds_of(labels: np.ndarray, groups: np.ndarray, count: int = 5) -> list[np.ndarray]:
    """The rows to hide in turn: whole groups, spread evenly over the classes, and never all of a class.

    Hiding one chip at a time would leave its class the smallest, and so understate the accuracy.
    """
    counts = np.bincount(labels)
    hidden = np.zeros((count, len(counts)), int)
    fold_of = np.full(len(labels), -1)
    for group in dict.fromkeys(groups[can_be_held_out(labels, groups)]):
        rows = groups == group
        members = np.bincount(labels[rows], minlength=len(counts))
        fits = np.flatnonzero((hidden + members < counts).all(1))
        if len(fits):
            fold = fits[(hidden[fits] @ members).argmin()]
            hidden[fold] += members
            fold_of[rows] = fold
    return [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of[fold_of >= 0])]

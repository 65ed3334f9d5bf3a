"""Kernel ridge regression on classes, weighted so that each class counts alike."""

from typing import NamedTuple

import numpy as np

MOST_CENTRES = 2560  # with more labels, Nyström's approximation keeps time and memory in proportion
CHUNK = 2048  # rows of a kernel matrix that are in memory at a time
SPREAD_SAMPLE = 512


class Kernel(NamedTuple):
    """A weighted mean of Gaussian kernels, one for each block of features.

    A block that says nothing of the classes does less harm in a mean than it would in one joint distance.
    """

    ends: np.ndarray  # of each block, among the features
    weights: np.ndarray

    def __call__(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        total = np.zeros((len(one), len(other)), np.float32)
        for start, end, weight in zip(np.r_[0, self.ends], self.ends, self.weights, strict=False):
            if weight:
                squares = squared_distances(one[:, start:end], other[:, start:end])
                total += np.float32(weight / self.weights.sum()) * np.exp(-squares, out=squares)
        return total


def squared_distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    one = np.asarray(one, np.float32)
    other = np.asarray(other, np.float32)
    squares = (-2 * one) @ other.T
    squares += np.square(one).sum(1)[:, None]
    squares += np.square(other).sum(1)[None]
    return np.maximum(squares, 0, out=squares)


def typical_distance(features: np.ndarray) -> float:
    """The median distance between two rows, which is a Gaussian kernel's usual width."""
    sample = features[:: -(-len(features) // SPREAD_SAMPLE)]
    sample = sample - sample.mean(0)
    squares = squared_distances(sample, sample)[np.triu_indices(len(sample), 1)]
    apart = squares[squares > 1e-6 * squares.max(initial=0)]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0


def balanced(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled so that each class's total is the smallest class's count.

    Common classes are weighted down, and not rare ones up: under a small penalty that would change nothing.
    """
    counts = np.bincount(labels)
    return weights * counts[counts > 0].min() / np.bincount(labels, weights)[labels]


def first_of_each_class(labels: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` sorted rows, taken from each class in turn."""
    order = np.argsort(labels, kind="stable")
    rank = np.empty(len(labels), int)
    rank[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(np.argsort(rank, kind="stable")[:count])


def targets(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes)[labels] - 1 / classes


class KernelRidge(NamedTuple):
    """Gives each class a score: near 1 − 1/K for a chip's own, and −1/K for the others."""

    ends: np.ndarray
    weights: np.ndarray  # those two are its `Kernel`
    centres: np.ndarray  # (M, features)
    coefficients: np.ndarray  # (M, classes)

    @classmethod
    def fit(
        cls, kernel: Kernel, features: np.ndarray, labels: np.ndarray, weights: np.ndarray, penalty: float
    ) -> "KernelRidge":
        """`labels` are from 0 to K − 1, and each has a positive weight."""
        weights = balanced(labels, weights)
        wanted = targets(labels, labels.max() + 1)
        centres = features[first_of_each_class(labels, MOST_CENTRES)]
        among = kernel(centres, centres).astype(np.float64)
        if len(centres) == len(features):
            return cls(*kernel, centres, np.linalg.solve(among + np.diag(penalty / weights), wanted))
        normal = penalty * (among + 1e-3 * np.eye(len(among)))  # copies would make it singular
        moments = np.zeros((len(centres), wanted.shape[1]))
        for start in range(0, len(features), CHUNK):
            rows = slice(start, start + CHUNK)
            root = np.sqrt(weights[rows, None])
            block = root * kernel(features[rows], centres)
            normal += block.T @ block
            moments += block.T @ (root * wanted[rows])
        return cls(*kernel, centres, np.linalg.solve(normal, moments))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        kernel = Kernel(self.ends, self.weights)
        chunks = (features[start : start + CHUNK] for start in range(0, max(1, len(features)), CHUNK))
        return np.concatenate([kernel(chunk, self.centres) @ self.coefficients for chunk in chunks])


def held_out_scores(
    gram: np.ndarray, labels: np.ndarray, weights: np.ndarray, penalty: float, groups: np.ndarray
) -> np.ndarray:
    """Each row's scores from a regression without its group, in closed form (An, Liu and Venkatesh, 2007)."""
    wanted = targets(labels, labels.max() + 1)
    inverse = np.linalg.inv(gram + np.diag(penalty / balanced(labels, weights)))
    coefficients = inverse @ wanted
    scores = wanted.copy()
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        scores[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return scores

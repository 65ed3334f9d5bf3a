"""Which chips to label in a pool with no chains: those that stand for many others, or that are in doubt."""

from collections.abc import Sequence

import numpy as np

from sarjax.kernel_ridge import Kernel, KernelRidge

CANDIDATES = 3072  # chips of the pool, which is in a random order, that picks come from
DOUBT = 0.5  # the gap between a chip's two best scores at which it counts e times less


def worth_labelling(
    kernel: Kernel,
    features: np.ndarray,
    labels: np.ndarray,
    count: int,
    penalty: float,
    waiting: Sequence[int] = (),
) -> list[int]:
    """Up to `count` chips, each the one that brings the most others nearer to a labelled chip.

    Once two classes have labels, chips count by how unsure of them a model is. Chips that are `waiting` for a
    label count as having one.
    """
    labelled = np.flatnonzero(labels >= 0)
    taken = np.union1d(labelled, np.array(waiting, int))
    rows = np.setdiff1d(np.arange(len(labels)), taken)[: max(CANDIDATES, count)]
    likeness = kernel(features[rows], features[rows])
    nearest = kernel(features[rows], features[taken]).max(1, initial=0)
    weights = np.ones(len(rows), np.float32)
    if len(classes := np.unique(labels[labelled])) > 1:
        known = np.searchsorted(classes, labels[labelled])
        ridge = KernelRidge.fit(kernel, features[labelled], known, np.ones(len(known)), penalty)
        scores = np.sort(ridge(features[rows]))
        weights = np.exp((scores[:, -2] - scores[:, -1]) / DOUBT).astype(np.float32)
    picks: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = np.maximum(likeness - nearest[None], 0) @ weights
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        nearest = np.maximum(nearest, likeness[picks[-1]])
    return rows[picks].tolist()

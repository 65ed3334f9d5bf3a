"""Which training examples to hold out for early stopping."""

import numpy as np

SMALLEST_VALIDATED_POOL = 20  # below this, a held-out chip may well be its class's only one


def hold_out_pool(count: int, fraction: float, seed: int) -> np.ndarray:
    """A (count,) mask of unlabelled chips to validate on; none from a pool too small to spare any."""
    spared = int(count * fraction) if count >= SMALLEST_VALIDATED_POOL else 0
    return np.random.default_rng([seed, 0]).permutation(count) < spared


def hold_out_labelled(labels: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """A mask of about `fraction` of each class, and never a class's only example."""
    rng = np.random.default_rng([seed, 0])
    held_out = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        held_out[rows[: min(round(fraction * len(rows)), len(rows) - 1)]] = True
    return held_out

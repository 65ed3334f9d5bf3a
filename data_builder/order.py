"""An order of chips that looks random, and depends on their pixels alone."""

from functools import cache

import numpy as np

from data_builder.views import in_paper_view


@cache
def _direction(length: int) -> np.ndarray:
    weights = np.random.default_rng(0).normal(size=length)
    return weights - weights.mean()


def content_keys(pixels: np.ndarray) -> np.ndarray:
    """For chips of any view, a projection of the paper's, which neither gain nor rounding moves."""
    keys = np.empty(len(pixels))
    for row, chip in enumerate(pixels):
        values = in_paper_view(chip[None]).ravel()
        keys[row] = values @ _direction(len(values)) / (abs(values).max() or 1)
    return keys


def content_order(keys: np.ndarray) -> np.ndarray:
    """Rows sorted by key and then shuffled, or like chips would come together."""
    return np.random.default_rng(0).permutation(np.argsort(keys, kind="stable"))

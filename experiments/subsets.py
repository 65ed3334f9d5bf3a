"""Which training chips a protocol labels."""

import math
from fractions import Fraction

import numpy as np

from data_builder import Chips, DataError

RULES = ("random", "azimuth")


def select(
    chips: Chips, rule: str, seed: int, k: Fraction | None = None, shots: int | None = None
) -> np.ndarray:
    """Sorted rows of ceil(k·n) chips, or of `shots` chips, from each class of n. Subsets nest as they grow.

    `random` draws them by seed; `azimuth` takes the lowest azimuths, with ties broken by name.
    """
    if rule == "azimuth" and (unknown := np.isnan(chips.azimuth) & (chips.labels >= 0)).any():
        raise DataError(
            f"--subset=azimuth needs every chip's azimuth, and {unknown.sum()} have none "
            f"(the first is {chips.names[unknown][0]}); use --subset=random"
        )
    chosen = []
    for label, name in enumerate(chips.classes):
        rows = np.flatnonzero(chips.labels == label)
        if rule == "azimuth":
            rows = rows[np.lexsort((chips.names[rows], chips.azimuth[rows]))]
        else:
            rows = np.random.default_rng([seed, 3, label]).permutation(rows)
        count = math.ceil((k or 1) * len(rows)) if shots is None else shots
        if count > len(rows):
            raise DataError(f"--shots={shots} is more than the {len(rows)} training chips of class {name}")
        chosen.append(rows[:count])
    return np.sort(np.concatenate(chosen))

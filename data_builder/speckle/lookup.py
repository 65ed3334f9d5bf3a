"""Hashes that a flip or a quarter turn does not hide, and finding equal ones."""

from collections.abc import Iterator

import numpy as np

CROWD = 8  # each hash is paired with at most this many of its equals


def turned(square: np.ndarray) -> list[np.ndarray]:
    """The last two axes under each flip and quarter turn. The first is as it is."""
    sides = square, square.swapaxes(-1, -2)
    return [side[..., ::rows, ::columns] for side in sides for rows in (1, -1) for columns in (1, -1)]


def packed(bits: np.ndarray) -> np.ndarray:
    """The last axis, of up to 32 bits, as one number."""
    return bits @ (1 << np.arange(bits.shape[-1], dtype=np.uint32))


def equal_pairs(keys: np.ndarray) -> Iterator[np.ndarray]:
    """(2, pairs) positions of equal keys, the earlier first, in several lots."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    for gap in range(1, CROWD + 1):
        same = np.flatnonzero(ranked[:-gap] == ranked[gap:])
        yield np.stack([order[same], order[same + gap]])

"""A scikit-learn splitter for chips of which only some have labels."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold

from data_builder import copies
from data_builder.formats import read_values
from data_builder.formats.arrays import as_raster
from sarjax import targets


class LabelledKFold(BaseCrossValidator):
    """Stratified, shuffled folds of the labelled chips. Near-copies and groups stay on one side.

    Unlabelled chips are on the training side, but for those in the group of a test chip.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    random_state : int
        The seed of the shuffle.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012 (scikit-learn's own form)

    def __init__(self, n_splits: int = 5, *, random_state: int = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        labels = np.array(targets.numbered(y)[1])
        together = _together(X, [] if groups is None else list(groups))
        rows = np.flatnonzero(labels >= 0)
        if (count := len(np.unique(together[rows]))) < self.n_splits:
            raise ValueError(
                f"the labelled chips are {count} groups or sets of copies, too few for {self.n_splits} folds"
            )
        kind: Any = StratifiedKFold if count == len(rows) else StratifiedGroupKFold
        folds = kind(self.n_splits, shuffle=True, random_state=self.random_state)
        for _, test in folds.split(rows, labels[rows], None if count == len(rows) else together[rows]):
            yield np.flatnonzero(~np.isin(together, together[rows[test]])), rows[test]


def _together(X: Any, groups: list[Any]) -> np.ndarray:
    """A number that a chip shares with its copies and its group. Rows of features have only exact ones."""
    prints = []
    signatures = []
    for chip in np.asarray(X) if hasattr(X, "iloc") else X:
        values = (
            read_values(Path(chip).expanduser()) if isinstance(chip, str | PathLike) else np.asarray(chip)
        )
        prints.append(copies.fingerprint(np.asarray(values)))
        if values.ndim > 1:  # on whatever scale, since copies are told by the order of their pixels
            bands = np.asarray(as_raster(values).values)
            signatures.append(copies.Signature.of((abs(bands) if np.iscomplexobj(bands) else bands).mean(2)))
    pairs = copies.near_copies(copies.Signature.stack(signatures)) if signatures else np.zeros((0, 2), int)
    return copies.joined(len(prints), pairs, prints, groups)

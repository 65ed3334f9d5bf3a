"""scikit-learn's `y`, in which −1 and missing values mark chips with no label."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from data_builder.spelling import check_spellings, is_placeholder

FEW_UNLABELLED = 1.5  # times the largest class; a pool that small may be a class itself


def _listed(y: Any) -> list[Any]:
    return column_or_1d(np.asarray(y, object) if isinstance(y, list | tuple) else y).tolist()


def _is_missing(label: Any) -> bool:
    if isinstance(label, str):  # −1 and NaN become text once they share an array with class names
        return label.strip() in ("", "-1", "-1.0") or is_placeholder(label)
    if isinstance(label, int | float | np.number):
        return bool(label == -1 or np.isnan(label))
    return label is None or str(label) == "<NA>"


def is_labelled(y: Any) -> np.ndarray:
    return np.array([not _is_missing(label) for label in _listed(y)], bool)


def given(y: Any) -> np.ndarray:
    """The labels of the labelled chips."""
    return np.array([label for label in _listed(y) if not _is_missing(label)])


def numbered(y: Any) -> tuple[list[Any], list[int]]:
    """The sorted classes, and each chip's index among them or −1."""
    check(y)
    numbers = np.full(len(y), -1)
    check_classification_targets(given(y))
    classes, numbers[is_labelled(y)] = np.unique(given(y), return_inverse=True)
    check_spellings({name: f"y[{_listed(y).index(name)}]" for name in classes.tolist() if name in _listed(y)})
    return classes.tolist(), numbers.tolist()


def check(y: Any) -> None:
    """Refuse a −1 that its array could not hold, and warn of one that may be a class."""
    array = np.asarray(y)
    if (
        array.dtype.kind == "u"
        and (mangled := np.iinfo(array.dtype).max) in array
        and mangled - 1 not in array
    ):
        raise ValueError(f"y holds {mangled}, which is what {array.dtype} makes of −1; give y a signed type")
    labels = _listed(y)
    if texts := sorted({label for label in labels if isinstance(label, str) and is_placeholder(label)}):
        warnings.warn(f"{texts[0]!r} in y is taken for no label, and not for a class", stacklevel=4)
    classes, counts = np.unique(given(y), return_counts=True)
    unlabelled = sum(isinstance(label, int | float) and label == -1 for label in labels)
    if unlabelled and classes.dtype.kind in "if" and len(classes):
        symmetric = classes.tolist() in ([1], [0, 1]) and unlabelled <= FEW_UNLABELLED * counts.max()
        if symmetric or classes.min() < 0:
            message = (
                "−1 in y marks a chip with no label; if it is one of your classes, give that another name"
            )
            warnings.warn(message, stacklevel=4)

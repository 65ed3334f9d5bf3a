"""Kernel ridge regression as a head."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sarjax.calibration import tempered
from sarjax.kernel_ridge import Kernel, KernelRidge, typical_distance
from sarjax.state import Arrays

TEMPERATURE = 0.15  # of the softmax of its scores, which ranks well but is not calibrated


class Ridge(ClassifierMixin, BaseEstimator):
    """A Gaussian kernel as wide as the examples' median distance, with each class weighted alike.

    Parameters
    ----------
    penalty : float
        The ridge.
    """

    predicts_most_probable = True

    def __init__(self, penalty: float = 0.2) -> None:
        self.penalty = penalty

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.width_ = typical_distance(X)
        kernel = Kernel(np.array([X.shape[1]]), np.ones(1))
        self.ridge_ = KernelRidge.fit(kernel, X / self.width_, labels, np.ones(len(X)), self.penalty)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        return tempered(self.ridge_(X / self.width_), TEMPERATURE)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def learnt(self) -> Arrays:
        return self.ridge_._asdict() | {"width": np.array(self.width_)}

    def restore(self, arrays: Arrays, features: int, classes: int) -> Self:
        self.classes_ = np.arange(classes)
        self.width_ = float(arrays["width"])
        self.ridge_ = KernelRidge(*(arrays[name] for name in KernelRidge._fields))
        return self

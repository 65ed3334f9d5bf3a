"""The head of methods whose features begin with a score for each class."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class Readout(ClassifierMixin, BaseEstimator):
    """Takes the first features as the probabilities of the sorted classes. It learns only their names."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        scores = X[:, : len(self.classes_)]
        if X.shape[1] < len(self.classes_) or scores.min() < 0 or abs(scores.sum(1) - 1).max() > 1e-3:
            raise ValueError("readout needs features that begin with each class's probability, as chain's do")
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)[:, : len(self.classes_)]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

"""The head that takes an encoder's own class scores as they are."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class Readout(ClassifierMixin, BaseEstimator):
    """Takes `Encoding.scores`, the probabilities of the sorted classes, and learns only their names.

    Further columns are ignored.
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        scores = X[:, : len(self.classes_)]
        if X.shape[1] < len(self.classes_) or scores.min() < 0 or abs(scores.sum(1) - 1).max() > 1e-3:
            raise ValueError(
                "readout needs each class's probability, as in an encoder's encode(chips).scores"
            )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)[:, : len(self.classes_)]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

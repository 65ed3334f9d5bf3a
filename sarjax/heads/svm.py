"""A linear support vector machine that gives probabilities from any number of labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sarjax.state import Arrays

SLOPE = 6.0  # log-odds for each unit of margin, chosen by log loss on held-out training chips


class LinearSvm(ClassifierMixin, BaseEstimator):
    """scikit-learn's one-against-one `SVC(kernel="linear")`, fitted on a precomputed Gram matrix.

    Labels are SVC's votes. Probabilities come from one fixed mapping of the pairwise margins, because Platt
    scaling cannot be fitted on fewer than five examples a class. They rank well, but are not calibrated.

    Parameters
    ----------
    C : float
        The penalty on margin violations, as in `SVC`.
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        svc = SVC(C=self.C, kernel="precomputed", decision_function_shape="ovo").fit(X @ X.T, y)
        self.classes_ = svc.classes_
        # A margin is affine in the kernel row x @ X.T, so the origin and the unit vectors give its weights.
        margins = svc.decision_function(np.vstack([np.zeros(len(X)), X.T]))
        margins = -margins[:, None] if len(self.classes_) == 2 else margins  # SVC flips a binary sign
        self.intercept_ = margins[0]
        self.coef_ = (margins[1:] - margins[:1]).T
        return self

    def _margins(self, X: Any) -> np.ndarray:
        """(N, K, K): how far each example lies on class i's side of its boundary with class j."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        margins = np.zeros((len(X), len(self.classes_), len(self.classes_)))
        margins[:, *np.triu_indices(len(self.classes_), 1)] = X @ self.coef_.T + self.intercept_
        return margins - margins.swapaxes(1, 2)

    def predict(self, X: Any) -> np.ndarray:
        votes = (self._margins(X) > 0).sum(2)
        return self.classes_[votes.argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Pairwise coupling (Price and others, 1995): p_i is in proportion to 1 / Σ_j odds(j against i)."""
        scores = 1 / np.exp(np.minimum(-SLOPE * self._margins(X), 500)).sum(2)
        return scores / scores.sum(1, keepdims=True)

    def learnt(self) -> Arrays:
        return {"coef": self.coef_, "intercept": self.intercept_}

    def restore(self, arrays: Arrays, features: int, classes: int) -> Self:
        self.classes_ = np.arange(classes)
        self.coef_ = arrays["coef"]
        self.intercept_ = arrays["intercept"]
        return self

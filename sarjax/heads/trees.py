"""Table 3's tree ensembles."""

from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


def random_forest() -> RandomForestClassifier:
    return RandomForestClassifier(n_estimators=100, n_jobs=-1)


def gradient_boosting() -> GradientBoostingClassifier:
    """The paper leaves the regularisation open. Sampling features is more accurate here, and far faster."""
    return GradientBoostingClassifier(n_estimators=100, learning_rate=0.1, max_features="sqrt")


class XGBoost(ClassifierMixin, BaseEstimator):
    """XGBoost's histogram trees, grown on the GPU when JAX has one. Labels may be of any kind."""

    def __init__(self, n_estimators: int = 100, random_state: int | None = None) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        import xgboost  # slow to import

        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        settings = {
            "objective": "multi:softprob",
            "num_class": len(self.classes_),
            "tree_method": "hist",
            "device": "cuda" if jax.default_backend() == "gpu" else "cpu",
            "seed": self.random_state or 0,
        }
        self.booster_ = xgboost.train(settings, xgboost.QuantileDMatrix(X, labels), self.n_estimators)
        self.booster_.set_param({"device": "cpu"})  # features to classify are in host memory
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return self.booster_.inplace_predict(X).reshape(len(X), -1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

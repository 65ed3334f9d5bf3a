"""Table 3's tree ensembles."""

import threading
from collections import defaultdict
from contextlib import nullcontext
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sarjax.heads.forest import Forest, forest_arrays
from sarjax.state import Arrays
from sarjax.training.devices import current_device

_TURNS: dict[str, threading.Lock] = defaultdict(threading.Lock)  # one XGBoost at a time on each GPU


def _device() -> str:
    """The GPU that this thread's job was given, if there is one."""
    if jax.default_backend() != "gpu":
        return "cpu"
    return f"cuda:{current_device().local_hardware_id}"


class RandomForest(RandomForestClassifier):
    """scikit-learn's, with a stored form."""

    predicts_most_probable = True

    def learnt(self) -> Arrays:
        trees = [estimator.tree_ for estimator in self.estimators_]
        return forest_arrays(trees, [tree.value[:, 0] / len(trees) for tree in trees])

    def restore(self, arrays: Arrays, features: int, classes: int) -> Forest:
        return Forest(**arrays)


class GradientBoosting(GradientBoostingClassifier):
    """scikit-learn's, with a stored form."""

    predicts_most_probable = True

    def learnt(self) -> Arrays:
        """Each tree adds to one class's logit. With two classes, only the second has trees."""
        axes = np.eye(len(self.classes_))[-self.estimators_.shape[1] :]
        trees = [estimator.tree_ for estimator in self.estimators_.flat]
        values = [self.learning_rate * tree.value[:, 0] * axes[i % len(axes)] for i, tree in enumerate(trees)]
        return forest_arrays(trees, values) | {"start": np.log(self.init_.class_prior_)}

    def restore(self, arrays: Arrays, features: int, classes: int) -> Forest:
        return Forest(**arrays)


class XGBoost(ClassifierMixin, BaseEstimator):
    """XGBoost's histogram trees, grown on the GPU when JAX has one. Labels may be of any kind.

    Parameters
    ----------
    n_estimators : int
        Rounds of boosting.
    random_state : int, optional
        XGBoost's seed.
    """

    predicts_most_probable = True

    def __init__(self, n_estimators: int = 100, random_state: int | None = None) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        import xgboost  # slow to import

        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        device = _device()
        settings = {
            "objective": "multi:softprob",
            "num_class": len(self.classes_),
            "tree_method": "hist",
            "device": device,
            "seed": self.random_state or 0,
        }
        with nullcontext() if device == "cpu" else _TURNS[device]:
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

    def learnt(self) -> Arrays:
        return {"booster": np.frombuffer(self.booster_.save_raw("ubj"), np.uint8)}

    def restore(self, arrays: Arrays, features: int, classes: int) -> Self:
        import xgboost

        self.classes_ = np.arange(classes)
        self.booster_ = xgboost.Booster(model_file=bytearray(arrays["booster"]))
        return self

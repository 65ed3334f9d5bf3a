"""The estimator that trains any of the neural heads."""

from typing import Any, Self

import jax
import numpy as np
from flax import nnx
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sarjax.heads.architectures import ARCHITECTURES
from sarjax.state import Arrays, filled, network_arrays
from sarjax.training.devices import on_host
from sarjax.training.inference import infer
from sarjax.training.loop import Monitor, train
from sarjax.training.plan import Plan
from sarjax.training.validation import hold_out_labelled


class NeuralHead(ClassifierMixin, BaseEstimator):
    """A network from `ARCHITECTURES`, trained with early stopping. The defaults are Table 3's.

    Parameters
    ----------
    architecture : str
        A name in `ARCHITECTURES`.
    epochs, batch_size, learning_rate, patience
        Of the training.
    validation : float
        The share of each class that is held out.
    random_state : int
        The seed.
    precision : "float32" or "bfloat16"
        Of the products in training.
    """

    predicts_most_probable = True
    trains_in_epochs = True

    def __init__(
        self,
        architecture: str = "resnet18",
        epochs: int = 30,
        batch_size: int = 8,
        learning_rate: float = 1e-3,
        patience: int = 5,
        validation: float = 0.15,
        random_state: int = 42,
        precision: str = "float32",
    ) -> None:
        self.architecture = architecture
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.patience = patience
        self.validation = validation
        self.random_state = random_state
        self.precision = precision

    def fit(self, X: Any, y: Any, monitor: Monitor | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        build, objective = ARCHITECTURES[self.architecture]
        seed = self.random_state
        with on_host():
            self.network_ = build(X.shape[1], len(self.classes_), rngs=nnx.Rngs(seed))
        plan = Plan(
            self.epochs,
            self.batch_size,
            self.learning_rate,
            self.patience,
            averaged=True,
            precision=self.precision,
        )
        self.held_out_ = hold_out_labelled(labels, self.validation, seed)
        self.history_ = train(
            self.network_, objective, (X, labels), self.held_out_, plan, seed, monitor or Monitor()
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        logits = infer(_logits, self.network_, validate_data(self, X, dtype=np.float32, reset=False))
        return softmax(logits.astype(np.float64), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def learnt(self) -> Arrays:
        return network_arrays(self.network_)

    def restore(self, arrays: Arrays, features: int, classes: int) -> Self:
        self.classes_ = np.arange(classes)
        self.network_ = filled(
            ARCHITECTURES[self.architecture].build(features, classes, rngs=nnx.Rngs(0)), arrays
        )
        return self


def _logits(network: Any, features: jax.Array) -> jax.Array:
    return network(features)

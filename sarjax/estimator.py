"""scikit-learn estimators for chips. docs/python.md has examples."""

from collections.abc import Iterator
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from data_builder.pool import Pool
from data_builder.reading import Reading
from sarjax.fitting import choose, fit_encoder, fit_model
from sarjax.model import Model
from sarjax.model_file import load_model, save_model
from sarjax.training.loop import Monitor


def is_labelled(y: Any) -> np.ndarray:
    """False for −1, which is the text "-1" once it shares an array with class names."""
    return np.array([label not in (-1, "-1") for label in column_or_1d(y).tolist()], bool)


def _numbered(y: Any) -> tuple[list[Any], list[int]]:
    """The sorted classes, and each chip's index among them or −1."""
    labelled = is_labelled(y)
    numbers = np.full(len(y), -1)
    given = np.array(column_or_1d(y)[labelled].tolist())
    check_classification_targets(given)
    classes, numbers[labelled] = np.unique(given, return_inverse=True)
    return classes.tolist(), numbers.tolist()


def _chips(X: Any) -> list[Any]:
    if isinstance(X, str | PathLike) or not len(X):
        raise ValueError("X must be an (N, H, W) array, or a list of 2-D arrays or of files, and not empty")
    return [Path(chip).expanduser() if isinstance(chip, str | PathLike) else chip for chip in X]


class _ChipEstimator(BaseEstimator):
    model_: Model

    def _pool(self, X: Any, y: Any) -> Pool:
        chips = _chips(X)
        check_consistent_length(chips, y)
        classes, labels = ([], [-1] * len(chips)) if y is None else _numbered(y)
        return Pool.read(chips, labels, classes, Reading(self.scale, self.band, self.window))

    def _monitor(self) -> Monitor:
        return Monitor(cache=self.cache and Path(self.cache).expanduser())

    def _pixels(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.reading.pixels(_chips(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the one file that `load` and the `sarjax` command read."""
        check_is_fitted(self)
        save_model(self.model_, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The fitted estimator in a file from `save` or from `sarjax fit`."""
        model = load_model(Path(path).expanduser())
        method = model.encoder.method
        estimator = cls(**asdict(model.reading))
        estimator.set_params(method=method.name, epochs=getattr(method, "epochs", None))
        estimator.random_state = model.encoder.source.get("seed", 0)
        estimator.model_ = model
        if isinstance(estimator, ChipClassifier):
            estimator.head = model.fitted_classifier.head
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


class ChipClassifier(ClassifierMixin, _ChipEstimator):
    """Classifies chips from few labels. Chips labelled −1 are the pool.

    X is an (N, H, W) array, or a list of 2-D arrays of any sizes, or a list of files. `scale` says what real
    values hold: "amplitude", "intensity", "decibel" or "root". `window` is the side to keep of each chip, by
    default enough for the objects. `cache` is a folder in which fits on one pool share their label-free work.
    """

    def __init__(
        self,
        method: str = "chain",
        head: str | None = None,
        *,
        scale: str = "amplitude",
        band: int | None = None,
        window: int | None = None,
        epochs: int | None = None,
        cache: str | PathLike[str] | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.head = head
        self.scale = scale
        self.band = band
        self.window = window
        self.epochs = epochs
        self.cache = cache
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        choice = choose(self.method, self.head, self.epochs)
        self.model_ = fit_model(self._pool(X, y), choice, self.random_state or 0, self._monitor())
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.model_.fitted_classifier.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        pixels = self._pixels(X)
        return self.model_.probabilities(pixels)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def novelty(self, X: Any) -> np.ndarray:
        """Higher for chips less like the training classes."""
        pixels = self._pixels(X)
        return self.model_.fitted_classifier.novelty(pixels)

    def unknown(self, X: Any) -> np.ndarray:
        """Whether each chip is too unlike the training classes for its label to mean anything."""
        return self.novelty(X) > self.model_.fitted_classifier.novelty_limit

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled chips alone."""
        check_consistent_length(X, y, sample_weight)
        if not (labelled := is_labelled(y)).any():
            raise ValueError("there is no labelled chip to score; LabelledKFold makes folds that have some")
        chips = [chip for chip, kept in zip(_chips(X), labelled, strict=True) if kept]
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        truth = np.array(column_or_1d(y)[labelled].tolist())
        return accuracy_score(truth, self.predict(chips), sample_weight=weights)


class ChipEncoder(TransformerMixin, _ChipEstimator):
    """Turns chips into features. With no `method`, it uses `chain` if given labels, and `pretext` if not.

    X and the other settings are as for `ChipClassifier`.
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        scale: str = "amplitude",
        band: int | None = None,
        window: int | None = None,
        epochs: int | None = None,
        cache: str | PathLike[str] | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.scale = scale
        self.band = band
        self.window = window
        self.epochs = epochs
        self.cache = cache
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        pool = self._pool(X, y)
        method, _ = choose(self.method or ("chain" if pool.classes else "pretext"), None, self.epochs)
        encoder = fit_encoder(method, pool.pixels, pool.labels, self.random_state or 0, self._monitor())
        self.model_ = Model(pool.reading, encoder)
        return self

    def transform(self, X: Any) -> np.ndarray:
        pixels = self._pixels(X)
        return self.model_.encoder.transform(pixels)


class LabelledKFold(BaseCrossValidator):
    """Stratified, shuffled folds of the labelled chips. Unlabelled chips are always on the training side."""

    def __init__(self, n_splits: int = 5, *, random_state: int = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[np.ndarray]:
        labels = np.array(_numbered(y)[1])
        rows = np.flatnonzero(labels >= 0)
        folds = StratifiedKFold(self.n_splits, shuffle=True, random_state=self.random_state)
        return (rows[test] for _, test in folds.split(rows, labels[rows]))

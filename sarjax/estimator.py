"""scikit-learn estimators for chips. docs/python.md has examples."""

import warnings
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from data_builder.reading import FILE_OPTIONS, Chip, Reading
from data_builder.survey import names_of
from data_builder.training_set import TrainingSet
from data_builder.views import SIDE
from sarjax import targets
from sarjax.classifier import advice
from sarjax.classifier.fitting import choose, fit_encoder_model, fit_model
from sarjax.classifier.model import Answers, EncoderModel, Model
from sarjax.classifier.storage import load_encoder_model, load_model, save_model
from sarjax.estimate import Estimate
from sarjax.methods import Method
from sarjax.methods.base import READOUT
from sarjax.training.loop import Monitor


def _chips(X: Any) -> list[Any]:
    if isinstance(X, str | PathLike) or not len(X):
        raise ValueError("X must be an (N, H, W) array, or a list of arrays or of files, and not empty")
    return [Path(chip).expanduser() if isinstance(chip, str | PathLike) else chip for chip in X]


class _ChipEstimator(BaseEstimator):
    model_: Any

    def _training_set(self, X: Any, y: Any, method: Method, groups: Any = None) -> TrainingSet:
        chips = _chips(X)
        check_consistent_length(chips, y, groups)
        classes, labels = ([], [-1] * len(chips)) if y is None else targets.numbered(y)
        reading = Reading(window=self.window, **self._file_options())
        return TrainingSet.read(
            chips, labels, classes, reading, method.takes, None if groups is None else list(groups)
        )

    def _file_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FILE_OPTIONS}

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral | None):
            return int(self.random_state or 0)
        return int(check_random_state(self.random_state).randint(2**30))

    def _cache(self) -> Path | None:
        return Path(self.cache).expanduser() if self.cache else None

    def _pixels(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.pixels(_chips(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the one file that `load` and the `sarjax` command read."""
        check_is_fitted(self)
        save_model(self.model_, Path(path).expanduser())

    @classmethod
    def _holding(cls, model: EncoderModel) -> Self:
        method = model.encoder.method
        estimator = cls(
            method=method.name,
            window=model.reading.window,
            epochs=getattr(method, "epochs", None),
            backbone=getattr(method, "backbone", None),
            precision=getattr(method, "precision", None),
            random_state=model.encoder.source.get("seed", 0),
            **{name: getattr(model.reading, name) for name in FILE_OPTIONS},
        )
        estimator.model_ = model
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


class ChipClassifier(ClassifierMixin, _ChipEstimator):
    """Classifies chips from few labels. Chips labelled −1 are the pool.

    X is an (N, H, W) or (N, H, W, bands) array, a list of such chips of any sizes, or a list of files.

    Parameters
    ----------
    method : str or transformer
        The name of one of our methods, or a scikit-learn transformer of your own.
    head : str or classifier, optional
        The name of one of our heads, or a scikit-learn classifier. Left out, the method's best.
    scale : str
        What real values hold: "amplitude", "intensity", "decibel", "root" or "iq".
    band : int or sequence of int, optional
        The bands to read, counting from 1. Left out, all.
    axes, variable : optional
        For array files, as the command's `--axes` and `--variable`.
    window : int, optional
        The side to keep of each chip. Left out, enough for the objects.
    epochs : int, optional
        The most that the method trains.
    backbone : str or path, optional
        For `auto` and `pretrained`: a DINOv2 model's name on the Hugging Face hub, or a folder.
    precision : "float32" or "bfloat16", optional
        Of the method's products. Left out, its own choice for this machine.
    class_weight : "balanced" or dict, optional
        A dict multiplies each class's probability. `auto` and `chain` weigh all classes alike already;
        "balanced" makes the other heads do so.
    cache : path, optional
        A folder in which fits on one pool share their label-free work.
    random_state : int or RandomState
        The seed.

    Examples
    --------
    >>> classifier = ChipClassifier().fit(chips, labels)  # doctest: +SKIP
    >>> classifier.predict(new_chips)  # doctest: +SKIP
    """

    model_: Model

    def __init__(
        self,
        method: Any = "auto",
        head: Any = None,
        *,
        scale: str = "amplitude",
        band: Any = None,
        axes: str | None = None,
        variable: Any = None,
        window: int | None = None,
        epochs: int | None = None,
        backbone: str | PathLike[str] | None = None,
        class_weight: Any = None,
        cache: str | PathLike[str] | None = None,
        random_state: Any = 0,
        precision: str | None = None,
    ) -> None:
        self.method = method
        self.head = head
        self.scale = scale
        self.band = band
        self.axes = axes
        self.variable = variable
        self.window = window
        self.epochs = epochs
        self.backbone = backbone
        self.precision = precision
        self.class_weight = class_weight
        self.cache = cache
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from the chips X.

        Parameters
        ----------
        X : array or list
            The chips, labelled or not.
        y : array
            Each chip's class; or −1, None, NaN or "" for none.
        sample_weight : array, optional
            For each chip. A weight of zero takes its label away, and leaves it in the pool.
        groups : array, optional
            Each chip's scene. A scene's labels are held out together when accuracy is estimated.
        """
        method, head = choose(self.method, self.head, self.epochs, self.backbone, self.precision)
        weights = self._weights(y, sample_weight, balanced_already=head in (READOUT, "ridge"))
        if weights is not None:
            targets.check(y)
            y = np.where(weights > 0, np.asarray(y, object).ravel(), np.nan)
        chips = self._training_set(X, y, method, groups)
        weights = None if weights is None else weights[chips.rows]
        self.model_, findings = fit_model(
            chips, method, head, self._seed(), self._cache(), Monitor(), weights
        )
        names = names_of(_chips(X))
        for worry in advice.worries(findings, chips, [names[row] for row in chips.rows]):
            warnings.warn(worry, stacklevel=2)
        return self

    def _weights(self, y: Any, sample_weight: Any, balanced_already: bool) -> np.ndarray | None:
        class_weight = None if self.class_weight == "balanced" and balanced_already else self.class_weight
        if sample_weight is None and class_weight is None:
            return None
        weights = np.ones(len(y)) if sample_weight is None else np.array(column_or_1d(sample_weight), float)
        check_consistent_length(y, weights)
        labelled = targets.is_labelled(y)
        weights[labelled] *= compute_sample_weight(class_weight, targets.given(y))
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("sample_weight and class_weight must be finite, and not negative")
        return weights

    def _pixels(self, X: Any) -> np.ndarray:
        pixels = super()._pixels(X)
        if (gain := self.model_.better_gain(pixels)) != 1:
            warnings.warn(
                "these chips seem to be on another gain than the training chips, and the model uses "
                f"brightness; if so, multiply their amplitudes by the true factor: about {gain:.2g}",
                stacklevel=3,
            )
        return pixels

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The fitted classifier in a file from `save` or from `sarjax fit`."""
        model = load_model(Path(path).expanduser())
        return cls._holding(model).set_params(head=model.classifier.head.name)

    @property
    def estimate_(self) -> Estimate | None:
        """The balanced accuracy on held-out labels, with its interval; None if they were too few to tell."""
        return self.model_.classifier.estimate

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.model_.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        pixels = self._pixels(X)
        return self.model_.probabilities(pixels)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _answers(self, X: Any) -> Answers:
        pixels = self._pixels(X)
        return self.model_.answer(pixels)

    def novelty(self, X: Any) -> np.ndarray:
        """Higher for chips less like the training classes."""
        return self._answers(X).novelty

    def unknown(self, X: Any) -> np.ndarray:
        """Whether each chip is too unlike the training classes for its label to mean anything."""
        return self._answers(X).unknown

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled chips alone."""
        check_consistent_length(X, y, sample_weight)
        targets.check(y)
        if not (labelled := targets.is_labelled(y)).any():
            raise ValueError("there is no labelled chip to score; LabelledKFold makes folds that have some")
        chips = [chip for chip, kept in zip(_chips(X), labelled, strict=True) if kept]
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        truth = targets.given(y)
        return accuracy_score(truth, self.predict(chips), sample_weight=weights)


class ChipEncoder(TransformerMixin, _ChipEstimator):
    """Turns chips into features.

    Parameters
    ----------
    method : str or transformer, optional
        Left out, `auto`, which works with labels or without.
    scale, band, axes, variable, window, epochs, backbone, precision, cache, random_state
        As for `ChipClassifier`, and so is X.
    """

    model_: EncoderModel

    def __init__(
        self,
        method: Any = None,
        *,
        scale: str = "amplitude",
        band: Any = None,
        axes: str | None = None,
        variable: Any = None,
        window: int | None = None,
        epochs: int | None = None,
        backbone: str | PathLike[str] | None = None,
        cache: str | PathLike[str] | None = None,
        random_state: Any = 0,
        precision: str | None = None,
    ) -> None:
        self.method = method
        self.scale = scale
        self.band = band
        self.axes = axes
        self.variable = variable
        self.window = window
        self.epochs = epochs
        self.backbone = backbone
        self.precision = precision
        self.cache = cache
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        method, _ = choose(
            "auto" if self.method is None else self.method, None, self.epochs, self.backbone, self.precision
        )
        self.model_ = fit_encoder_model(self._training_set(X, y, method), method, self._seed(), self._cache())
        return self

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The fitted encoder in a file from either estimator's `save`, or from `sarjax fit`."""
        return cls._holding(load_encoder_model(Path(path).expanduser()))

    def transform(self, X: Any) -> np.ndarray:
        pixels = self._pixels(X)
        return self.model_.encoder.transform(pixels)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`feature0` and so on."""
        check_is_fitted(self)
        reading = self.model_.reading
        blank = np.ones((SIDE, SIDE, reading.bands), np.complex64 if reading.phase else np.float32)
        pixels = self.model_.frame(Chip(blank, reading.bands, 0, ""))[None]
        return np.array(
            [f"feature{i}" for i in range(self.model_.encoder.transform(pixels).shape[1])], object
        )

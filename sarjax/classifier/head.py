"""One way to fit a head and one rule for its answers, for experiments and models alike."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sarjax import calibration
from sarjax.methods.base import READOUT, Encoding
from sarjax.plugins import Plugin, why_unsavable
from sarjax.state import State, UnsavableError
from sarjax.training.loop import History, Monitor

# `sarjax.heads` is imported on use: scikit-learn takes a second, and a model that reads out needs none of it.


class HeadChoice(NamedTuple):
    """A head that is not fitted yet. The readout needs no fitting."""

    name: str | Plugin
    seed: int = 0
    settings: Any = None  # for `make_head`

    def fit(
        self,
        encoding: Encoding,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        monitor: Monitor | None = None,
    ) -> "Head":
        """`labels` are from 0 to K − 1. The `weights` reach a head that takes `sample_weight`."""
        from sklearn.utils.validation import has_fit_parameter

        from sarjax.heads import make_head, trains_in_epochs

        started = time.perf_counter()
        pipeline = make_head(self.name, seed=self.seed, **self.settings or {})
        neural = trains_in_epochs(pipeline)
        options: dict[str, Any] = {"head__monitor": monitor} if neural else {}
        if weights is not None and np.ptp(weights) and has_fit_parameter(pipeline[-1], "sample_weight"):
            options["head__sample_weight"] = weights
        pipeline.fit(encoding.features, labels, **options)
        scaler, estimator = pipeline.named_steps.values()
        history = estimator.history_ if neural else History()
        return Head(
            self.name,
            int(labels.max()) + 1,
            estimator,
            scaler.mean_,
            scaler.scale_,
            votes=not getattr(estimator, "predicts_most_probable", False),
            held_out=estimator.held_out_ if neural else None,
            history=history,
            seconds=max(time.perf_counter() - started, history.seconds),  # a resumed training's earlier part
        )


@dataclass(frozen=True, eq=False)
class Head:
    """A fitted head. With no estimator, it reads out the encoder's scores."""

    name: str | Plugin
    classes: int
    estimator: Any = None
    mean: Any = None  # of the features, which are standardised
    scale: Any = None
    votes: bool = False  # whether its `predict` may differ from its most probable class, and then counts
    held_out: np.ndarray | None = None  # for one that validated itself, the rows that it did not learn from
    history: History = field(default_factory=History)
    seconds: float = 0.0

    def probabilities(self, encoding: Encoding) -> np.ndarray:
        """(N, classes), not calibrated. The head's answer is always the most probable."""
        if self.estimator is None:
            return np.asarray(encoding.scores, np.float64)
        kind = encoding.features.dtype
        features = (encoding.features - self.mean.astype(kind)) / self.scale.astype(kind)
        probabilities = self._raw_probabilities(features)
        return _promoted(probabilities, self.estimator.predict(features)) if self.votes else probabilities

    def _raw_probabilities(self, features: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return np.array(self.estimator.predict_proba(features), np.float64)
        if hasattr(self.estimator, "decision_function"):
            margins = np.reshape(self.estimator.decision_function(features), (len(features), -1))
            margins = np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins
            if margins.shape[1] == self.classes:
                return calibration.tempered(margins.astype(np.float64), 1)
        return np.eye(self.classes)[self.estimator.predict(features)]

    def state(self) -> State:
        if isinstance(self.name, Plugin):
            raise UnsavableError(why_unsavable("head", self.name))
        settings = {"name": self.name, "classes": self.classes, "votes": self.votes}
        if self.estimator is None:
            return State(settings, {})
        return State(
            settings, self.estimator.learnt() | {"scaler_mean": self.mean, "scaler_scale": self.scale}
        )

    @classmethod
    def restore(cls, state: State) -> "Head":
        name = state.settings["name"]
        classes = state.settings["classes"]
        if name == READOUT:
            return cls(name, classes)
        from sarjax.heads import HEADS

        learnt = dict(state.arrays)
        mean = learnt.pop("scaler_mean")
        scale = learnt.pop("scaler_scale")
        estimator = HEADS[name]().restore(learnt, len(mean), classes)
        return cls(name, classes, estimator, mean, scale, state.settings["votes"])


def _promoted(probabilities: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Where a head's answer is not its most probable class, the two exchange their probabilities."""
    rows = np.flatnonzero(probabilities.argmax(1) != answers)
    likeliest = probabilities[rows].argmax(1)
    top = probabilities[rows, likeliest]
    probabilities[rows, likeliest] = probabilities[rows, answers[rows]]
    probabilities[rows, answers[rows]] = top * (1 + 1e-4)  # which breaks a tie
    return probabilities / probabilities.sum(1, keepdims=True)

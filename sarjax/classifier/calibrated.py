"""A head and its calibration, fitted one way for experiments and models alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sarjax import calibration
from sarjax.classifier.head import Head, HeadChoice
from sarjax.methods.base import READOUT, Encoding
from sarjax.state import State
from sarjax.training.loop import Monitor

FOLDS = 5
ENOUGH_TRIALS = 160  # held-out answers, after which no further fold is fitted
SPARE_CHIPS = 256  # unlabelled chips of the pool that stand in for new ones


class Evidence(NamedTuple):
    """What a classifier is fitted and calibrated on: training chips alone, in their `content_order`."""

    labelled: Encoding
    labels: np.ndarray  # from 0 to K − 1
    spare: Encoding  # of up to `SPARE_CHIPS` unlabelled chips
    label_free: bool  # whether the features owe nothing to the labels, so that a head can be tried on its own
    encoder_accuracy: float | None = None  # its own estimate, if it saw them
    # If it saw them and has no estimate: the labelled chips' encoding, by an encoder not told these rows.
    without: Callable[[np.ndarray], Encoding] | None = None
    weights: np.ndarray | None = None  # of each label, against others of its class


@dataclass(frozen=True)
class Classifier:
    """What turns an encoding into calibrated probabilities."""

    head: Head
    temperature: float
    expected_accuracy: float | None  # from the training chips; None where they were too few to tell
    class_weights: tuple[float, ...] | None = None  # multiply the probabilities

    @classmethod
    def fit(cls, choice: HeadChoice, evidence: Evidence, monitor: Monitor | None = None) -> "Classifier":
        """One temperature makes its mean confidence on new chips equal its estimated accuracy."""
        head = choice.fit(evidence.labelled, evidence.labels, evidence.weights, monitor)
        if (
            choice.name == READOUT and evidence.encoder_accuracy is not None
        ):  # the encoder has calibrated itself
            return cls(head, 1.0, evidence.encoder_accuracy)
        accuracy = None if evidence.label_free else evidence.encoder_accuracy
        rows, tried = (np.zeros(0, int), None) if accuracy is not None else _held_out(choice, head, evidence)
        correct = np.zeros(0)
        if tried is None:
            tried = head.probabilities(evidence.spare if len(evidence.spare.features) else evidence.labelled)
        else:
            correct = tried.argmax(1) == evidence.labels[rows]
        # With nothing to check against, this is little better than chance.
        assumed = calibration.estimated_accuracy(correct, head.classes) if accuracy is None else accuracy
        temperature = calibration.temperature_for(calibration.log_odds(tried), assumed)
        return cls(head, temperature, assumed if len(correct) else accuracy)

    def probabilities(self, encoding: Encoding) -> np.ndarray:
        logits = calibration.log_odds(self.head.probabilities(encoding)) / self.temperature
        if self.class_weights is not None:
            logits += calibration.log_odds(np.array(self.class_weights))[None]
        return calibration.tempered(logits, 1)

    def state(self) -> State:
        head = self.head.state()
        settings = {
            "head": head.settings,
            "temperature": self.temperature,
            "class_weights": self.class_weights,
            "expected_accuracy": self.expected_accuracy,
        }
        return State(settings, head.arrays)

    @classmethod
    def restore(cls, state: State) -> "Classifier":
        settings = state.settings
        head = Head.restore(State(settings["head"], state.arrays))
        return cls(
            head, settings["temperature"], settings["expected_accuracy"], settings.get("class_weights")
        )


def _held_out(choice: HeadChoice, head: Head, evidence: Evidence) -> tuple[np.ndarray, np.ndarray | None]:
    """Some labelled rows, and their probabilities from a classifier that was not given their labels."""
    from sklearn.model_selection import StratifiedKFold

    labels = evidence.labels
    if evidence.label_free and head.held_out is not None:
        rows = np.flatnonzero(head.held_out)
        return rows, head.probabilities(evidence.labelled.rows(rows)) if len(rows) else None
    folds = min(FOLDS, np.bincount(labels).min())
    if folds < 2 or choice.name == READOUT or not (evidence.label_free or evidence.without):
        return np.zeros(0, int), None
    tried: dict[int, np.ndarray] = {}
    for kept, hidden in StratifiedKFold(folds).split(labels, labels):
        encoding = (
            evidence.labelled if evidence.label_free or not evidence.without else evidence.without(hidden)
        )
        fold_head = choice.fit(encoding.rows(kept), labels[kept])
        tried |= dict(zip(hidden, fold_head.probabilities(encoding.rows(hidden)), strict=True))
        if len(tried) >= ENOUGH_TRIALS:
            break
    return np.array(list(tried)), np.array(list(tried.values()))

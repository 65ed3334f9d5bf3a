"""A head and its calibration, fitted one way for experiments and models alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sarjax import calibration
from sarjax.classifier.head import Head, HeadChoice
from sarjax.estimate import Estimate, folds_of
from sarjax.methods.base import READOUT, Encoding
from sarjax.state import State
from sarjax.training.loop import Monitor

ENOUGH_TRIALS = 160  # held-out answers, after which no further fold is fitted
SPARE_CHIPS = 256  # unlabelled chips of the pool that stand in for new ones


class Evidence(NamedTuple):
    """What a classifier is fitted and calibrated on: training chips alone, in their `content_order`."""

    labelled: Encoding
    labels: np.ndarray  # from 0 to K − 1
    groups: np.ndarray  # chips that share a number are held out together
    spare: Encoding  # of up to `SPARE_CHIPS` unlabelled chips
    label_free: bool  # whether the features owe nothing to the labels, so that a head can be tried on its own
    encoder_estimate: Estimate | None = None  # its own, if it saw them
    # If it saw them and has no estimate: the labelled chips' encoding, by an encoder not told these rows.
    without: Callable[[np.ndarray], Encoding] | None = None
    weights: np.ndarray | None = None  # of each label, against others of its class


@dataclass(frozen=True)
class Classifier:
    """What turns an encoding into calibrated probabilities."""

    head: Head
    temperature: float
    estimate: Estimate | None  # from the training chips; None where they were too few to tell
    class_weights: tuple[float, ...] | None = None  # multiply the probabilities

    @classmethod
    def fit(cls, choice: HeadChoice, evidence: Evidence, monitor: Monitor | None = None) -> "Classifier":
        """One temperature makes its mean confidence on new chips equal its estimated accuracy."""
        estimate = evidence.encoder_estimate
        if choice.name == READOUT:
            return cls.readout(int(evidence.labels.max()) + 1, estimate)
        head = choice.fit(evidence.labelled, evidence.labels, evidence.weights, monitor)
        tried = None
        if evidence.label_free or not estimate:
            rows, tried = _held_out(choice, head, evidence)
            estimate = Estimate.held_out(
                tried.argmax(1), evidence.labels[rows], evidence.groups[rows], head.classes
            )
        if tried is None or not estimate:
            tried = head.probabilities(evidence.spare if len(evidence.spare.features) else evidence.labelled)
        confidence = (
            estimate.confidence(head.classes) if estimate else calibration.assumed_accuracy(head.classes)
        )
        return cls(head, calibration.temperature_for(calibration.log_odds(tried), confidence), estimate)

    @classmethod
    def readout(cls, classes: int, estimate: Estimate | None) -> "Classifier":
        """For an encoder that gives class scores, and has calibrated them. It needs no `Evidence`."""
        return cls(Head(READOUT, classes), 1.0, estimate)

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
            "estimate": self.estimate,
        }
        return State(settings, head.arrays)

    @classmethod
    def restore(cls, state: State) -> "Classifier":
        settings = state.settings
        head = Head.restore(State(settings["head"], state.arrays))
        estimate = settings.get("estimate") and Estimate(*settings["estimate"])
        return cls(head, settings["temperature"], estimate, settings.get("class_weights"))


def _held_out(choice: HeadChoice, head: Head, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Some labelled rows, and their probabilities from a classifier that had no label of their groups."""
    labels = evidence.labels
    groups = evidence.groups
    rows = [np.zeros(0, int)]
    tried = [np.zeros((0, head.classes))]
    if evidence.label_free and head.held_out is not None:
        unseen = np.flatnonzero(~np.isin(groups, groups[~head.held_out]))
        return unseen, head.probabilities(evidence.labelled.rows(unseen)) if len(unseen) else tried[0]
    for hidden in folds_of(labels, groups) if evidence.label_free or evidence.without else ():
        encoding = (
            evidence.without(hidden) if evidence.without and not evidence.label_free else evidence.labelled
        )
        kept = np.setdiff1d(np.arange(len(labels)), hidden)
        tried.append(choice.fit(encoding.rows(kept), labels[kept]).probabilities(encoding.rows(hidden)))
        rows.append(hidden)
        if sum(map(len, rows)) >= ENOUGH_TRIALS:
            break
    return np.concatenate(rows), np.concatenate(tried)

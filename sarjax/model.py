"""A user's trained model: how chips are read, their encoder and, given labels, their classifier."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from data_builder.reading import Reading
from sarjax import calibration
from sarjax.chains.exemplars import Exemplars
from sarjax.methods import Encoder
from sarjax.methods.chain import ChainModel


class Answers(NamedTuple):
    probabilities: np.ndarray  # (N, K), calibrated
    novelty: np.ndarray  # (N,), higher for chips less like the training classes
    unknown: np.ndarray  # (N,), whether the novelty is past the model's limit


@dataclass(frozen=True)
class Classifier:
    """What turns features into calibrated answers."""

    classes: list  # names or numbers
    head: str
    learnt: dict[str, np.ndarray]  # the frozen head
    temperature: float
    expected_accuracy: float | None  # from the training chips; None where they were too few to tell
    familiar: Exemplars  # the chips that novelty is measured from
    novelty_limit: float

    @cached_property
    def _score(self) -> Callable[[np.ndarray], np.ndarray]:
        from sarjax.heads.frozen import thaw  # scikit-learn is slow to import

        return thaw(self.head, self.learnt, len(self.classes))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        scores = self._score(features) if self.learnt else features[:, : len(self.classes)]
        return calibration.tempered(calibration.log_odds(scores), self.temperature)

    def novelty(self, pixels: np.ndarray) -> np.ndarray:
        return self.familiar.match(self.familiar.centre(pixels)).novelty


@dataclass(frozen=True)
class Model:
    """Its methods take (N, 64, 64) pixels from `reading`."""

    reading: Reading
    encoder: Encoder
    classifier: Classifier | None = None
    # For evaluation: the training chips' `fingerprints`, and (height, width, label) `sizes` of labelled ones.
    seen: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def fitted_classifier(self) -> Classifier:
        if self.classifier is None:
            raise ValueError("this model is an encoder alone, and has no classes")
        return self.classifier

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        return self.fitted_classifier.probabilities(self.encoder.transform(pixels))

    def answer(self, pixels: np.ndarray) -> Answers:
        classifier = self.fitted_classifier
        network = self.encoder.network
        images = classifier.familiar.centre(pixels)
        matches = classifier.familiar.match(images)
        # Where chain's exemplars are the familiar chips, one match serves both.
        if isinstance(network, ChainModel) and network.exemplars is classifier.familiar:
            features = network.features(images, matches)
        else:
            features = self.encoder.transform(pixels)
        novelty = matches.novelty
        return Answers(classifier.probabilities(features), novelty, novelty > classifier.novelty_limit)

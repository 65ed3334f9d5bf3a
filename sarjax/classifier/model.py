"""A user's trained model: how chips are read, their encoder and, given labels, their classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from data_builder.reading import Chip, Reading, Source
from sarjax.classifier import gain
from sarjax.classifier.calibrated import Classifier
from sarjax.classifier.novelty import Novelty
from sarjax.methods import Encoder

CHUNK = 1024  # chips that are in memory at a time


class Answers(NamedTuple):
    probabilities: np.ndarray  # (N, K), calibrated
    novelty: np.ndarray  # (N,), higher for chips less like the training classes
    unknown: np.ndarray  # (N,), whether the novelty is past the model's limit


@dataclass(frozen=True)
class EncoderModel:
    """A model with no classes."""

    reading: Reading
    encoder: Encoder

    def frame(self, chip: Chip) -> np.ndarray:
        """A chip as the encoder takes it."""
        return self.reading.frame(chip, self.encoder.takes)

    def pixels(self, chips: Sequence[Source]) -> np.ndarray:
        return self.reading.pixels(chips, self.encoder.takes)


@dataclass(frozen=True)
class Model(EncoderModel):
    """Its methods take `pixels`."""

    classes: list[Any]  # names or numbers
    classifier: Classifier
    novelty: Novelty
    # The training chips' `fingerprints`, whether each is `labelled`, their `signatures` and `levels`, and the
    # (height, width, label) `sizes` of labelled ones. Formats 1 and 2 have only the first and the last.
    seen: dict[str, np.ndarray] = field(default_factory=dict)

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        return self.classifier.probabilities(self.encoder.encode(pixels))

    def answer(self, pixels: np.ndarray) -> Answers:
        if len(pixels) > CHUNK:
            parts = [self.answer(pixels[start : start + CHUNK]) for start in range(0, len(pixels), CHUNK)]
            return Answers(*map(np.concatenate, zip(*parts, strict=True)))
        encoding = self.encoder.encode(pixels)
        novelty = self.novelty.score(pixels, encoding)
        return Answers(self.classifier.probabilities(encoding), novelty, novelty > self.novelty.limit)

    def better_gain(self, pixels: np.ndarray) -> float:
        """The factor that would put these chips' amplitudes on the training chips' gain, or 1."""
        if not (self.encoder.takes.gain and self.reading.shared_gain):
            return 1.0
        return gain.better_gain(pixels, self.seen["levels"], lambda sample: self.answer(sample).novelty)

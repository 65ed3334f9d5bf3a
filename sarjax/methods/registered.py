"""The control for `chain`: the nearest labelled chips after registration, with no chains and no network."""

from dataclasses import dataclass, field

import numpy as np

from sarjax import calibration
from sarjax.matching.config import MatchConfig
from sarjax.matching.exemplars import Exemplars
from sarjax.matching.gallery import centred_images
from sarjax.matching.links import links_of
from sarjax.matching.spreading import framing_for
from sarjax.methods.base import READOUT, Encoder, Encoding, Method, Task
from sarjax.state import State, nested, part


@dataclass(frozen=True)
class Registered(Method):
    """Its features are a softmax of each class's matches, and its scores are those, calibrated.

    Parameters
    ----------
    softness : float
        Of that softmax, in units of correlation.
    matching : MatchConfig
        How chips are matched. The pool only shows which of them are bland.
    """

    softness: float = 0.03
    matching: MatchConfig = field(default_factory=MatchConfig)

    name = "registered"
    best_head = READOUT
    learns_from = "both"

    def _fit(self, task: Task) -> "RegisteredEncoder":
        links = links_of(task.pool, self.matching)
        images = centred_images(task.pool.pixels, framing_for(links, self.matching))
        exemplars = Exemplars.of(images, task.labels, links, self.matching, mirrored=False)
        encoder = RegisteredEncoder(exemplars, self.softness, method=self)
        rows = task.triable[: self.matching.trial_chips]
        encoder.estimate = task.estimate(exemplars.trial(images, rows, links, task.groups), rows)
        if encoder.estimate:
            first = slice(self.matching.trial_chips)
            logits = exemplars.match(images[first], links.background[first]).by_class(exemplars.classes)
            confidence = encoder.estimate.confidence(exemplars.classes)
            encoder.temperature = calibration.temperature_for(logits / self.softness, confidence)
        return encoder

    def restore(self, state: State) -> "RegisteredEncoder":
        exemplars = Exemplars.restore(part(state.arrays, "exemplars"), self.matching)
        temperature = state.settings.get("temperature", 1.0)  # formats 1 and 2 left calibration to the head
        return RegisteredEncoder(exemplars, self.softness, temperature, method=self)


@dataclass(eq=False)
class RegisteredEncoder(Encoder):
    exemplars: Exemplars
    softness: float
    temperature: float = 1.0

    def _encode(self, pixels: np.ndarray) -> Encoding:
        matches = self.exemplars.match(self.exemplars.centre(pixels))
        logits = matches.by_class(self.exemplars.classes) / self.softness
        return Encoding(calibration.tempered(logits, 1), calibration.tempered(logits, self.temperature))

    def state(self) -> State:
        return State({"temperature": self.temperature}, nested(exemplars=self.exemplars.arrays()))

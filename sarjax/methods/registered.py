"""The control for `chain`: the nearest labelled chips after registration, with no chains and no network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flax import nnx

from sarjax.calibration import tempered
from sarjax.chains.exemplars import Exemplars
from sarjax.chains.links import linked_pool
from sarjax.chains.matching import centred_images
from sarjax.chains.teacher import framing_for
from sarjax.methods.base import Method
from sarjax.training.loop import History, Monitor


class Neighbours(nnx.Module):
    def __init__(self, exemplars: Exemplars) -> None:
        self.exemplars = exemplars

    @property
    def sizes(self) -> dict[str, int]:
        return {"exemplars": len(self.exemplars)}


@dataclass(frozen=True)
class Registered(Method):
    """Its features are a softmax of each class's matches. The pool only shows which chips are bland."""

    name = "registered"
    best_head = "readout"
    learns_from = "both"

    def build(self, *, rngs: nnx.Rngs, exemplars: int = 0) -> Neighbours:
        return Neighbours(Exemplars(exemplars))

    def _train(
        self, chips: np.ndarray, labels: Any, seed: int, monitor: Monitor
    ) -> tuple[nnx.Module, History]:
        order, links = linked_pool(chips, monitor.cache)
        images = centred_images(chips[order], framing_for(links))
        return Neighbours(Exemplars.of(images, labels[order], links, mirrored=False)), History()

    def encode(self, network: Any, chips: np.ndarray) -> np.ndarray:
        exemplars = network.exemplars
        return tempered(exemplars.match(exemplars.centre(chips)).by_class(exemplars.classes), 0.03)

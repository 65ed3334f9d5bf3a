"""How unlike the training chips a new one is. An encoder says which of the `KINDS` suits it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from data_builder.views import in_paper_view
from sarjax.matching.config import MatchConfig
from sarjax.matching.exemplars import Exemplars
from sarjax.matching.gallery import centred_images
from sarjax.matching.links import links_of
from sarjax.matching.spreading import framing_for, has_chains, spread_over
from sarjax.methods.base import Encoder, Encoding, Task
from sarjax.state import State, from_settings

FALSE_ALARMS = 1.5  # per cent of training chips, scored as new ones, that would be called unknown


class Novelty(Protocol):
    kind: ClassVar[str]

    @property
    def limit(self) -> float:
        """A chip that scores more is unknown."""

    def score(self, pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
        """(N,), higher for chips less like the training classes."""

    def state(self) -> State: ...


@dataclass(frozen=True)
class MatchNovelty:
    """How poorly a chip matches the training chips after registration."""

    exemplars: Exemplars
    limit: float

    kind: ClassVar[str] = "match"
    NO_MATCH: ClassVar[float] = 0.45  # this novelty is unknown to any model

    @classmethod
    def fit(cls, encoder: Encoder, task: Task) -> "MatchNovelty":
        pool = task.pool.in_paper_view
        config = MatchConfig()
        links = links_of(pool, config)
        known = np.zeros_like(task.labels)
        if has_chains(links, config):  # objects that no label reached are then unknown
            known = spread_over(pool, task.labels, task.seed, config).labels
        images = centred_images(pool.pixels, framing_for(links, config))
        exemplars = Exemplars.of(images, known, links, config)
        rows = np.flatnonzero(known >= 0)[: 2 * config.trial_chips]
        usual = exemplars.match(images[rows], links.background[rows]).novelty
        return cls(exemplars, min(cls.NO_MATCH, float(np.percentile(usual, 100 - FALSE_ALARMS))))

    def score(self, pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
        return self.exemplars.match(self.exemplars.centre(in_paper_view(pixels))).novelty

    def state(self) -> State:
        return State(
            {"limit": self.limit, "matching": asdict(self.exemplars.gallery.config)}, self.exemplars.arrays()
        )

    @classmethod
    def restore(cls, state: State) -> "MatchNovelty":
        config = from_settings(MatchConfig, state.settings["matching"])
        return cls(Exemplars.restore(state.arrays, config), state.settings["limit"])


@dataclass(frozen=True)
class DistanceNovelty:
    """How far a chip's standardised features lie from those of its nearest training chips."""

    mean: np.ndarray
    scale: np.ndarray
    references: np.ndarray  # (chips, features), standardised
    limit: float

    kind: ClassVar[str] = "distance"
    MOST_REFERENCES: ClassVar[int] = 2048
    NEIGHBOURS: ClassVar[int] = 5

    @classmethod
    def fit(cls, encoder: Encoder, task: Task) -> "DistanceNovelty":
        features = encoder.transform(task.pool.pixels[: cls.MOST_REFERENCES])
        mean = features.mean(0)
        scale = (features.std(0) + 1e-6) * np.sqrt(features.shape[1])
        novelty = cls(mean, scale, ((features - mean) / scale).astype(np.float16), np.inf)
        usual = novelty._distances(features, skip=1)  # each is its own nearest
        return cls(mean, scale, novelty.references, float(np.percentile(usual, 100 - FALSE_ALARMS)))

    @cached_property
    def _references(self) -> np.ndarray:
        return self.references.astype(np.float32)

    def _distances(self, features: np.ndarray, skip: int = 0) -> np.ndarray:
        points = ((features - self.mean) / self.scale).astype(np.float32)
        squares = np.square(self._references).sum(1) - 2 * points @ self._references.T
        count = min(self.NEIGHBOURS + skip, squares.shape[1])
        nearest = np.sort(np.partition(squares, count - 1, axis=1)[:, :count], axis=1)[
            :, min(skip, count - 1) :
        ]
        return np.sqrt(np.maximum(nearest + np.square(points).sum(1, keepdims=True), 0)).mean(1)

    def score(self, pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
        return self._distances(encoding.features)

    def state(self) -> State:
        return State(
            {"limit": self.limit}, {"mean": self.mean, "scale": self.scale, "references": self.references}
        )

    @classmethod
    def restore(cls, state: State) -> "DistanceNovelty":
        return cls(**state.arrays, limit=state.settings["limit"])


KINDS: dict[str, Any] = {novelty.kind: novelty for novelty in (MatchNovelty, DistanceNovelty)}

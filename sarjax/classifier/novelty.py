"""How unlike the training chips a new one is. An encoder says which of the `KINDS` suits it."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from data_builder.views import in_paper_view
from sarjax.kernel_ridge import squared_distances
from sarjax.matching.config import MatchConfig
from sarjax.matching.exemplars import Exemplars
from sarjax.matching.gallery import centred_images
from sarjax.matching.links import links_of
from sarjax.matching.spreading import framing_for, has_chains, spread_over
from sarjax.matching.upright import turned, turned_pool
from sarjax.methods.base import Encoder, Encoding, Task
from sarjax.state import State, from_settings

FALSE_ALARMS = 1.5  # per cent of training chips, scored as new ones, that would be called unknown
FOLDS = 4
JUNK = 5  # times as far above the median as the 80th percentile is


def is_junk(usual: np.ndarray) -> np.ndarray:
    """Which training chips, scored as new ones, lie so far beyond the rest that they are no guide."""
    median, high = np.percentile(usual, (50, 80))
    return usual > median + JUNK * (high - median) + 1e-6


def limit_for(usual: np.ndarray) -> float:
    return float(np.percentile(usual[~is_junk(usual)], 100 - FALSE_ALARMS))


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
    unlabelled: int | None = None  # the exemplars' label for objects that no label reached

    kind: ClassVar[str] = "match"
    NO_MATCH: ClassVar[float] = 0.45  # this novelty is unknown to any model

    @classmethod
    def fit(cls, encoder: Encoder, task: Task) -> "MatchNovelty":
        pool = turned_pool(task.pool.in_paper_view, encoder.pool_turns(task.pool))
        config = MatchConfig()
        links = links_of(pool, config)
        images = centred_images(pool.pixels, framing_for(links, config))
        known = np.zeros_like(task.labels)
        unlabelled = None
        if has_chains(links, config):
            spread = spread_over(pool, task.labels, task.groups, task.seed, config)
            known = spread.labels.copy()
            for rows in spread.unlabelled:  # objects that no label reached are a class of their own
                known[rows] = unlabelled = task.classes
        exemplars = Exemplars.of(images, known, links, config)
        rows = np.flatnonzero((known >= 0) & (known != unlabelled))[: 2 * config.trial_chips]
        usual = exemplars.match(images[rows], links.background[rows]).novelty
        if (junk := is_junk(usual) & (task.labels[rows] < 0)).any():
            known[rows[junk]] = -1
            rows = rows[~junk]
            exemplars = Exemplars.of(images, known, links, config)
            usual = exemplars.match(images[rows], links.background[rows]).novelty
        return cls(exemplars, min(cls.NO_MATCH, limit_for(usual)), unlabelled)

    def score(self, pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
        images = self.exemplars.centre(in_paper_view(pixels))
        matches = self.exemplars.match(images if encoding.turns is None else turned(images, encoding.turns))
        if self.unlabelled is None:
            return matches.novelty
        by_class = matches.by_class(self.unlabelled + 1)
        lead = by_class[:, -1] - by_class[:, :-1].max(1)
        return np.maximum(matches.novelty, np.where(lead > 0, self.limit + lead, -np.inf))

    def state(self) -> State:
        return State(
            {
                "limit": self.limit,
                "unlabelled": self.unlabelled,
                "matching": asdict(self.exemplars.gallery.config),
            },
            self.exemplars.arrays(),
        )

    @classmethod
    def restore(cls, state: State) -> "MatchNovelty":
        config = from_settings(MatchConfig, state.settings["matching"])
        return cls(
            Exemplars.restore(state.arrays, config), state.settings["limit"], state.settings.get("unlabelled")
        )


@dataclass(frozen=True)
class DistanceNovelty:
    """How far a chip's features lie from its nearest training chips', or from their principal subspace.

    The first sees chips of another kind, and the second chips with another grain. Each is in units of its
    spread over the training chips, and the larger counts.
    """

    mean: np.ndarray
    scale: np.ndarray
    references: np.ndarray  # (chips, features), scaled
    basis: np.ndarray  # (features, directions)
    usual: np.ndarray  # (2,): the training chips' median of each distance,
    spread: np.ndarray  # and how far above it their 90th percentile lies
    limit: float

    kind: ClassVar[str] = "distance"
    MOST_REFERENCES: ClassVar[int] = 2048
    NEIGHBOURS: ClassVar[int] = 3
    DIRECTIONS: ClassVar[int] = 64

    @classmethod
    def fit(cls, encoder: Encoder, task: Task) -> "DistanceNovelty":
        rows = slice(cls.MOST_REFERENCES)
        features = encoder.pool_features(task, rows)
        return cls.of(features, task.labels[rows], task.groups[rows], encoder.standardised)

    @classmethod
    def of(
        cls, features: np.ndarray, labels: np.ndarray, groups: np.ndarray, standardised: bool
    ) -> "DistanceNovelty":
        """From training chips' features, less any junk among the unlabelled."""
        novelty, scores = cls._fit(features, groups, standardised)
        junk = is_junk(scores) & (labels < 0)
        return cls._fit(features[~junk], groups[~junk], standardised)[0] if junk.any() else novelty

    @classmethod
    def outliers(cls, features: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Which chips of a pool, with standardised features, would be unknown if they were new."""
        novelty, scores = cls._fit(features[: cls.MOST_REFERENCES], groups[: cls.MOST_REFERENCES], True)
        starts = range(len(scores), len(features), cls.MOST_REFERENCES)
        rest = [novelty._score(features[start : start + cls.MOST_REFERENCES]) for start in starts]
        return np.concatenate([scores, *rest]) > novelty.limit

    @classmethod
    def _fit(
        cls, features: np.ndarray, groups: np.ndarray, standardised: bool
    ) -> tuple["DistanceNovelty", np.ndarray]:
        """With each training chip's score as a new chip of a new group."""
        mean = features.mean(0)
        scale = np.ones_like(mean) if standardised else (features.std(0) + 1e-6) * len(mean) ** 0.5
        points = (features - mean) / scale
        groups = np.unique(groups, return_inverse=True)[1] if np.ptp(groups) else np.arange(len(groups))
        directions = min(cls.DIRECTIONS, len(points) // 4, len(mean) // 2)
        distances = np.zeros((len(points), 2))
        distances[:, 0] = cls._nearest(points, points, groups[:, None] == groups[None])
        for hidden in (groups % FOLDS == fold for fold in range(FOLDS)):
            distances[hidden, 1] = _residuals(points[hidden], _principal(points[~hidden], directions))
        usual, high = np.percentile(distances, (50, 90), axis=0)
        spread = np.maximum(high - usual, 0.02 * usual + 1e-6)
        scores = ((distances - usual) / spread).max(1)
        basis = _principal(points, directions)
        return cls(mean, scale, points.astype(np.float16), basis, usual, spread, limit_for(scores)), scores

    @classmethod
    def _nearest(cls, points: np.ndarray, references: np.ndarray, barred: Any = False) -> np.ndarray:
        squares = squared_distances(points, references)
        squares = np.where(barred, squares.max(initial=0), squares)
        count = min(cls.NEIGHBOURS, len(references))
        return np.sqrt(np.partition(squares, count - 1, axis=1)[:, :count]).mean(1)

    def score(self, pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
        return self._score(encoding.features)

    def _score(self, features: np.ndarray) -> np.ndarray:
        points = (features - self.mean) / self.scale
        distances = np.column_stack([self._nearest(points, self.references), _residuals(points, self.basis)])
        return ((distances - self.usual) / self.spread).max(1)

    def state(self) -> State:
        arrays = dict(vars(self))
        return State({"limit": arrays.pop("limit")}, arrays)

    @classmethod
    def restore(cls, state: State) -> "DistanceNovelty":
        return cls(**state.arrays, limit=state.settings["limit"])


def _principal(points: np.ndarray, count: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd  # slow to import, and predictions need none

    if not min(count, len(points)):
        return np.zeros((points.shape[1], 0), np.float32)
    return randomized_svd(points, min(count, len(points)), n_iter=3, random_state=0)[2].T


def _residuals(points: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points - points @ basis @ basis.T, axis=1)


KINDS: dict[str, Any] = {novelty.kind: novelty for novelty in (MatchNovelty, DistanceNovelty)}

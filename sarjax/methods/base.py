"""What a method is, and the frozen encoder that it gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from data_builder.chips import centre_crop
from data_builder.views import PAPER_VIEW, View
from sarjax.estimate import Estimate, can_be_held_out
from sarjax.pool import Pool
from sarjax.state import State
from sarjax.training.loop import History, Monitor

READOUT = "readout"  # the head that takes an encoder's own class scores as they are


@dataclass(frozen=True, eq=False)
class Encoding:
    """What an encoder makes of N chips. It unpacks as its features and its scores."""

    features: np.ndarray  # (N, features)
    scores: np.ndarray | None = None  # (N, classes): probabilities, if the encoder has learnt the classes
    turns: np.ndarray | None = None  # (N,): how it first `turned` the chips upright, if it does that

    def __iter__(self) -> Iterator[Any]:
        return iter((self.features, self.scores))

    def rows(self, rows: Any) -> "Encoding":
        parts: list[Any] = [None if part is None else np.asarray(part[rows]) for part in vars(self).values()]
        return Encoding(*parts)


class Findings(NamedTuple):
    """What a method found of the labels, for their owner. Rows are the pool's, and none of it is stored."""

    doubted: Mapping[int, int] = {}  # rows whose labels the others contradict, each with its likelier class
    reached: Sequence[int] = ()  # the chips of the pool that each class's labels reached, where labels spread
    unreached: Sequence[tuple[int, int]] = ()  # for each large group that none did: a row in it, and its size


class Task(NamedTuple):
    """All that a method is given. Its arrays are in the pool's order."""

    pool: Pool
    labels: np.ndarray  # from 0 to K − 1, and −1 for each chip whose label the method may not see
    weights: np.ndarray  # of each label, against others of its class
    groups: np.ndarray  # a number that copies, and chips of one scene, share
    seed: int
    monitor: Monitor

    @classmethod
    def of(
        cls,
        pool: Pool,
        labels: np.ndarray,
        seed: int = 0,
        monitor: Monitor | None = None,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> "Task":
        """From arrays in the order that the pool's chips were given in."""
        weights = np.ones(len(pool)) if weights is None else np.asarray(weights)[pool.order]
        groups = np.arange(len(pool)) if groups is None else np.asarray(groups)[pool.order]
        return cls(pool, labels[pool.order].astype(np.int32), weights, groups, seed, monitor or Monitor())

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def triable(self) -> np.ndarray:
        """The labelled rows that can be held out with their groups, and leave their class a label."""
        rows = np.flatnonzero(self.labels >= 0)
        return rows[can_be_held_out(self.labels[rows], self.groups[rows])]

    def estimate(self, predicted: np.ndarray, rows: np.ndarray) -> Estimate | None:
        """From the classes that these rows were given while they were held out."""
        return Estimate.held_out(predicted, self.labels[rows], self.groups[rows], self.classes)


@dataclass(frozen=True)
class Method:
    """A way from chips to an encoder. Its fields are all the settings that its result depends on."""

    name: ClassVar[str]
    takes: ClassVar[View] = PAPER_VIEW
    learns_from: ClassVar[Literal["nothing", "pool", "labels", "both"]] = "nothing"
    needs_labels: ClassVar[bool] = True  # if it learns from them; otherwise it gives features without
    best_head: ClassVar[str] = "svm"  # `READOUT` for a method that gives class scores

    def fit(
        self,
        pixels: np.ndarray | Pool,
        labels: np.ndarray | None = None,
        *,
        seed: int = 0,
        monitor: Monitor | None = None,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> "Encoder":
        """Learn an encoder.

        Parameters
        ----------
        pixels : ndarray or Pool
            Chips in the view that the method `takes`. For the paper's view, any (N, H, W) array of at least
            64×64 on the square-root amplitude scale, whose centres are used.
        labels : ndarray, optional
            One for each chip, and −1 for none. A method that does not learn from labels never sees them.
        seed : int
            Of the weights, and of every draw.
        monitor : Monitor, optional
            For progress, snapshots and devices.
        weights : ndarray, optional
            A positive weight for each chip's label, against others of its class.
        groups : ndarray, optional
            A number for each chip. Chips that share one are held out together when accuracy is estimated.
        """
        pool = pixels if isinstance(pixels, Pool) else Pool(self.checked(pixels))
        if self.learns_from != "nothing" and not len(pool):
            raise ValueError(f"{self.name} needs chips to learn from")
        numbers = np.full(len(pool), -1, np.int32)
        has_labels = labels is not None and (np.asarray(labels) != -1).any()
        if self.uses_labels and (has_labels or self.needs_labels):
            if labels is None or len(labels) != len(pool):
                raise ValueError(f"{self.name} needs a label for each of the {len(pool)} chips")
            numbers = self.numbered(np.asarray(labels))
        encoder = self._fit(Task.of(pool, numbers, seed, monitor, weights, groups))
        encoder.source = {"seed": seed}
        return encoder

    def _fit(self, task: Task) -> "Encoder":
        raise NotImplementedError

    def restore(self, state: State) -> "Encoder":
        """The encoder whose `state` this is."""
        raise NotImplementedError

    @property
    def uses_labels(self) -> bool:
        return self.learns_from in ("labels", "both")

    def numbered(self, labels: np.ndarray) -> np.ndarray:
        """The sorted classes as 0 to K − 1."""
        given = labels != -1
        classes = np.unique(labels[given])
        if len(classes) < 2:
            raise ValueError(f"{self.name} needs labels of at least two classes, and has {len(classes)}")
        numbers = np.full(len(labels), -1, np.int32)
        numbers[given] = np.searchsorted(classes, labels[given])
        return numbers

    def checked(self, pixels: np.ndarray) -> np.ndarray:
        """The chips as this method takes them. Refuses anything that it cannot."""
        pixels = np.asarray(pixels)
        if self.takes.bands == "all" and pixels.ndim == 3:
            pixels = pixels[..., None]
        axes = "(N, H, W, bands)" if self.takes.bands == "all" else "(N, H, W)"
        if pixels.ndim != axes.count(",") + 1 or (np.iscomplexobj(pixels) and not self.takes.phase):
            raise ValueError(f"expected real chips of shape {axes}, got {pixels.dtype} {pixels.shape}")
        side = self.takes.side_for(min(pixels.shape[1:3]))
        pixels = np.moveaxis(centre_crop(np.moveaxis(pixels, (1, 2), (-2, -1)), side), (-2, -1), (1, 2))
        pixels = pixels.astype(np.complex64 if np.iscomplexobj(pixels) else np.float32, copy=False)
        if len(bad := np.flatnonzero(~np.isfinite(pixels).all(tuple(range(1, pixels.ndim))))):
            raise ValueError(f"chip {bad[0]} has pixels that are not finite")
        return pixels

    def check_head(self, head: object) -> None:
        if head == READOUT != self.best_head:
            raise ValueError(f"{READOUT} needs class scores, which {self.name} does not give")

    @property
    def note(self) -> str:
        """Anything that a reader of this method's results must know."""
        return ""

    def columns(self) -> dict[str, Any]:
        """Settings that belong in a table of results."""
        return {}

    def config(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(eq=False, kw_only=True)
class Encoder:
    """What a method has learnt, with the training that made it. Each method has its own kind."""

    method: Method
    history: History = field(default_factory=History)
    source: dict[str, Any] = field(default_factory=dict)  # where its chips came from, if recorded
    estimate: Estimate | None = None  # of one that has learnt from labels, if it could try itself on some
    findings: Findings = field(default_factory=Findings)

    novelty: ClassVar[str] = "match"  # the kind that suits it, from `sarjax.classifier.novelty.KINDS`
    standardised: ClassVar[bool] = False  # whether its features are on scales that suit a distance

    def encode(self, pixels: np.ndarray) -> Encoding:
        """Of chips in the view that it `takes`. A chip's encoding does not depend on the other chips."""
        return self._encode(self.method.checked(pixels))

    def transform(self, pixels: np.ndarray) -> np.ndarray:
        """The (N, features) of these chips."""
        return self.encode(pixels).features

    def _encode(self, pixels: np.ndarray) -> Encoding:
        raise NotImplementedError

    def pool_features(self, task: Task, rows: slice) -> np.ndarray:
        """Those of some of the pool that it learnt from, which it may have at hand."""
        return self.transform(task.pool.pixels[rows])

    def pool_turns(self, pool: Pool) -> np.ndarray:
        """The quarter turns that it gave the chips of the pool that it learnt from."""
        return np.zeros(len(pool), int)

    def state(self) -> State:
        """All that `method.restore` needs."""
        raise NotImplementedError

    @property
    def takes(self) -> View:
        return self.method.takes

    @property
    def label_free(self) -> bool:
        """Whether its features, though perhaps not its scores, owe nothing to the labels."""
        return not self.method.uses_labels

    @property
    def note(self) -> str:
        """Anything that a reader of its results must know."""
        return self.method.note

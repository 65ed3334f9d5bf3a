"""What a method is, and the frozen encoder that it gives."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

import jax
import numpy as np
from flax import nnx

from data_builder.chips import centre_crop
from sarjax.preprocess import CHIP_SIZE, preprocess
from sarjax.training.inference import infer
from sarjax.training.loop import History, Monitor


@dataclass(frozen=True)
class Method:
    """A way from chips to an encoder. Its fields are all the settings that its result depends on."""

    name: ClassVar[str]
    best_head: ClassVar[str] = "svm"
    learns_from: ClassVar[Literal["nothing", "pool", "labels", "both"]] = "nothing"

    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        """The untrained encoder network, which maps preprocessed (N, 64, 64) chips to features."""
        raise NotImplementedError

    def encode(self, network: Any, chips: np.ndarray) -> np.ndarray:
        """The features of cropped chips."""
        return infer(_encode, network, chips)

    def fit(
        self,
        pixels: np.ndarray,
        labels: np.ndarray | None = None,
        *,
        seed: int = 0,
        monitor: Monitor | None = None,
    ) -> "Encoder":
        """Learn an encoder from (N, H, W) chips on the square-root amplitude scale.

        Only a method that `learns_from` labels, or both, is shown them. For both, −1 means unlabelled.
        """
        if self.learns_from != "nothing" and not len(pixels):
            raise ValueError(f"{self.name} needs chips to learn from")
        if self.learns_from in ("nothing", "pool"):
            labels = None
        elif labels is None or len(labels) != len(pixels):
            raise ValueError(f"{self.name} needs a label for each of the {len(pixels)} chips")
        else:
            labels = self._numbered(np.asarray(labels))
        network, history = self._train(crop(pixels), labels, seed, monitor or Monitor())
        return Encoder(self, network, history, {"seed": seed})

    def _numbered(self, labels: np.ndarray) -> np.ndarray:
        """The sorted classes as 0 to K − 1."""
        given = labels != -1 if self.learns_from == "both" else np.ones(len(labels), bool)
        classes = np.unique(labels[given])
        numbers = np.full(len(labels), -1, np.int32)
        if len(classes) < 2:
            raise ValueError(f"{self.name} needs labels of at least two classes, and has {len(classes)}")
        numbers[given] = np.searchsorted(classes, labels[given])
        return numbers

    def _train(
        self, chips: np.ndarray, labels: Any, seed: int, monitor: Monitor
    ) -> tuple[nnx.Module, History]:
        return self.build(rngs=nnx.Rngs(seed)), History()

    def check_head(self, head: str) -> None:
        if head == "readout" != self.best_head:
            raise ValueError(f"readout needs class scores as features, which {self.name} does not give")

    def expected_accuracy(self, network: Any, history: History) -> float | None:
        """For a method that learns from labels: its own estimate, if it has one, of accuracy on new chips."""
        return None

    @property
    def note(self) -> str:
        """Anything a reader of this method's results must know."""
        return ""

    def columns(self) -> dict[str, Any]:
        """Settings that belong in a table of results."""
        return {}

    def config(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True)
class Encoder:
    """A frozen network, with the method and the training that made it."""

    method: Method
    network: nnx.Module
    history: History
    source: dict[str, Any] = field(default_factory=dict)  # where its chips came from, if recorded

    @property
    def expected_accuracy(self) -> float | None:
        return self.method.expected_accuracy(self.network, self.history)

    def transform(self, pixels: np.ndarray) -> np.ndarray:
        """The (N, features) of (N, H, W) chips. A chip's features do not depend on the other chips."""
        return self.method.encode(self.network, crop(pixels))


def _encode(network: Any, chips: jax.Array) -> jax.Array:
    return network(jax.vmap(preprocess)(chips))


def crop(pixels: np.ndarray) -> np.ndarray:
    """The central 64×64 of (N, H, W) chips, as float32. Refuses anything a network cannot take."""
    pixels = np.asarray(pixels)
    if pixels.ndim != 3 or np.iscomplexobj(pixels):
        raise ValueError(f"expected real chips of shape (N, H, W), got {pixels.dtype} {pixels.shape}")
    chips = centre_crop(pixels, CHIP_SIZE).astype(np.float32, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(chips).all((1, 2)))):
        raise ValueError(f"chip {bad[0]} has pixels that are not finite")
    return chips

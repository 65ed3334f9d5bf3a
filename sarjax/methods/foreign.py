"""A user's own scikit-learn transformer, as a method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from data_builder.views import View
from sarjax.methods.base import Encoder, Encoding, Method, Task
from sarjax.plugins import Plugin, why_unsavable
from sarjax.state import State, UnsavableError

DEFAULT_VIEW = View(bands="all")
SOURCES = ("nothing", "pool", "labels", "both")


@dataclass(frozen=True)
class Foreign(Method):
    """The transformer may state `takes`, `learns_from` and `best_head` as our methods do."""

    plugin: Plugin
    view: View | None  # None if it states none
    source: str
    head: str

    @classmethod
    def of(cls, plugin: Plugin) -> "Foreign":
        transformer = plugin.make(needs=("fit", "transform"))
        view = getattr(transformer, "takes", None)
        source = getattr(transformer, "learns_from", "both")
        if not isinstance(view, View | None):
            raise ValueError(f"{plugin.name}: takes must be a sarjax.View, not {view!r}")
        if source not in SOURCES:
            raise ValueError(
                f"{plugin.name}: learns_from must be one of {', '.join(SOURCES)}, not {source!r}"
            )
        return cls(plugin, view, source, getattr(transformer, "best_head", Method.best_head))

    needs_labels = False
    name = property(lambda self: self.plugin.name)
    takes = property(lambda self: self.view or DEFAULT_VIEW)
    learns_from = property(lambda self: self.source)
    best_head = property(lambda self: self.head)

    def _fit(self, task: Task) -> "ForeignEncoder":
        transformer = self.plugin.make(seed=task.seed)
        rows = task.labels >= 0 if self.source == "labels" else slice(None)
        transformer.fit(self.inputs(task.pool.pixels[rows]), task.labels[rows].astype(np.int64))
        return ForeignEncoder(transformer, self, method=self)

    def inputs(self, pixels: np.ndarray) -> np.ndarray:
        """A copy, which it may change. With no view stated, each chip spans [0, 1] as in the paper."""
        if self.view:
            return pixels.copy()
        low = pixels.min((1, 2, 3), keepdims=True)
        span = pixels.max((1, 2, 3), keepdims=True) - low
        return (pixels - low) / np.where(span > 0, span, 1)

    def config(self) -> dict[str, Any]:
        return {"name": self.name, "digest": self.plugin.digest}


@dataclass(eq=False)
class ForeignEncoder(Encoder):
    transformer: Any
    foreign: Foreign

    novelty = "distance"

    def _encode(self, pixels: np.ndarray) -> Encoding:
        made = self.transformer.transform(self.foreign.inputs(pixels))
        features = np.asarray(made.toarray() if hasattr(made, "toarray") else made, np.float32)
        if features.ndim != 2 or len(features) != len(pixels):
            raise ValueError(f"{self.method.name} gave shape {features.shape}, not ({len(pixels)}, features)")
        if not np.isfinite(features).all():
            raise ValueError(f"{self.method.name} gave features that are not finite")
        return Encoding(features)

    def state(self) -> State:
        raise UnsavableError(why_unsavable("method", self.method.name))

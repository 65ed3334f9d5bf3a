"""`Chips`, the one value that crosses from files to models."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from data_builder.copies import fingerprint
from data_builder.order import content_keys
from data_builder.views import PAPER_VIEW

_PER_CHIP = ("pixels", "labels", "names", "azimuth", "elevation", "groups", "serials")


class DataError(ValueError):
    """The user's data cannot be used; the message names the file or folder, and the cause."""


@dataclass(frozen=True, eq=False)
class Chips:
    """Chips of one size, with what is known about each."""

    pixels: np.ndarray  # (N, H, W) float32, the square root of the amplitude up to a gain
    labels: np.ndarray  # (N,) indices into `classes`; −1 for a chip that is only for the pool
    names: np.ndarray  # (N,) strings, for people and protocols only: no method sees them
    azimuth: np.ndarray  # (N,) degrees, NaN where unknown
    elevation: np.ndarray  # (N,) degrees, NaN where unknown
    classes: tuple[str, ...]
    simulated: bool = False
    logarithmic: bool = False  # whether `pixels` are a logarithm after all, on a scale that is not known
    groups: np.ndarray | None = None  # (N,) numbers that near-copies, and chips of one scene, share
    serials: np.ndarray | None = None  # (N,) `CLASS/SERIAL` where a class's vehicles are told apart, or ""
    views: Mapping[str, np.ndarray] = field(default_factory=dict)  # the same chips in other forms

    def seen_as(self, view: object) -> np.ndarray:
        """The chips in a view that they were loaded with."""
        return self.pixels if view == PAPER_VIEW else self.views[str(view)]

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Chips":
        """With the same change made in every view."""
        views = {name: change(pixels) for name, pixels in self.views.items()}
        return replace(self, pixels=change(self.pixels), views=views)

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Chips":
        known: dict[str, Any] = {name: values[rows] for name, values in self._per_chip.items()}
        views = {name: pixels[rows] for name, pixels in self.views.items()}
        return replace(self, **known, views=views)

    @property
    def _per_chip(self) -> dict[str, np.ndarray]:
        return {name: values for name in _PER_CHIP if (values := getattr(self, name)) is not None}

    def __add__(self, other: "Chips") -> "Chips":
        """These chips followed by the other's."""
        if other.classes != self.classes:
            raise ValueError(f"cannot join chips of classes {self.classes} and {other.classes}")
        joined: dict[str, Any] = dict.fromkeys(_PER_CHIP)
        for name in self._per_chip.keys() & other._per_chip.keys():
            joined[name] = np.concatenate([getattr(self, name), getattr(other, name)])
        views = {name: np.concatenate([pixels, other.views[name]]) for name, pixels in self.views.items()}
        return replace(self, **joined, simulated=self.simulated or other.simulated, views=views)

    def with_unlabelled(
        self, names: Sequence[str], pixels: np.ndarray, views: Mapping[str, np.ndarray]
    ) -> "Chips":
        """These chips followed by more, of which nothing is known."""
        count = len(names)
        unknown = np.full(count, np.nan)
        more = Chips(pixels, np.full(count, -1), np.array(names), unknown, unknown, self.classes, views=views)
        groups = None if self.groups is None else -1 - np.arange(count)
        return self + replace(more, groups=groups, serials=np.full(count, ""))

    @cached_property
    def content_keys(self) -> np.ndarray:
        return content_keys(self.pixels)

    @cached_property
    def _fingerprints(self) -> dict[object, list[str]]:
        return {}

    def digest(self, rows: np.ndarray, view: object = PAPER_VIEW, *, labelled: bool) -> str:
        """A hash of these rows in a view and, if `labelled`, of their labels, names and classes too."""
        if view not in self._fingerprints:
            self._fingerprints[view] = [fingerprint(chip) for chip in self.seen_as(view)]
        prints = [self._fingerprints[view][row] for row in rows]
        about = [self.labels[rows].tolist(), self.names[rows].tolist(), self.classes] if labelled else []
        return hashlib.sha256(json.dumps([prints, about]).encode()).hexdigest()


def centre_crop(pixels: Any, size: int) -> Any:
    """The central size×size of the last two axes. It never resizes: a size can betray a class."""
    height, width = pixels.shape[-2:]
    if min(height, width) < size:
        raise DataError(f"a chip of {height}×{width} pixels is smaller than the {size}×{size} needed")
    top = (height - size) // 2
    left = (width - size) // 2
    return pixels[..., top : top + size, left : left + size]

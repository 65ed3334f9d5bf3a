"""`Chips`, the one value that crosses from files to models."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from data_builder.copies import fingerprint

_PER_CHIP = ("pixels", "labels", "names", "azimuth", "elevation")


class DataError(ValueError):
    """The user's data cannot be used; the message names the file or folder, and the cause."""


@dataclass(frozen=True, eq=False)
class Chips:
    """Chips of one size, with what is known about each."""

    pixels: np.ndarray  # (N, H, W) float32, the square root of the amplitude up to a gain
    labels: np.ndarray  # (N,) indices into `classes`
    names: np.ndarray  # (N,) strings, for people and protocols only: no method sees them
    azimuth: np.ndarray  # (N,) degrees, NaN where unknown
    elevation: np.ndarray  # (N,) degrees, NaN where unknown
    classes: tuple[str, ...]
    simulated: bool = False

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Chips":
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_CHIP})

    def __add__(self, other: "Chips") -> "Chips":
        """These chips followed by the other's."""
        if other.classes != self.classes:
            raise ValueError(f"cannot join chips of classes {self.classes} and {other.classes}")
        joined: dict[str, Any] = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in _PER_CHIP}
        return replace(self, **joined, simulated=self.simulated or other.simulated)

    @cached_property
    def _fingerprints(self) -> list[str]:
        return [fingerprint(chip) for chip in self.pixels]

    def digest(self, rows: np.ndarray, *, labelled: bool) -> str:
        """A hash of these rows' pixels and, if `labelled`, of their labels, names and classes too."""
        about = [self.labels[rows].tolist(), self.names[rows].tolist(), self.classes] if labelled else []
        return hashlib.sha256(json.dumps([[self._fingerprints[i] for i in rows], about]).encode()).hexdigest()


def centre_crop(pixels: Any, size: int) -> Any:
    """The central size×size of the last two axes. It never resizes: a size can betray a class."""
    height, width = pixels.shape[-2:]
    if min(height, width) < size:
        raise DataError(f"a chip of {height}×{width} pixels is smaller than the {size}×{size} needed")
    top = (height - size) // 2
    left = (width - size) // 2
    return pixels[..., top : top + size, left : left + size]

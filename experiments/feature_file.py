"""`--methods=FILE.npz`: features that were made elsewhere, matched with the chips by name."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from data_builder import DataError
from data_builder.paths import some
from sarjax.methods.base import Encoder, Encoding, Method, Task
from sarjax.state import State, UnsavableError


def is_feature_file(name: str) -> bool:
    return name.lower().endswith(".npz")


@dataclass(frozen=True)
class FeatureFile(Method):
    """Its view of a chip is the chip's row of the file, and its encoder passes that on."""

    file: str

    name = property(lambda self: self.file)
    takes = property(lambda self: f"features of {self.file}")

    def read(self, names: np.ndarray) -> np.ndarray:
        """The features of these chips, in their order."""
        try:
            with Path(self.file).expanduser().open("rb") as file, np.load(file) as stored:
                listed = stored["names"].astype(str).tolist()
                features = np.asarray(stored["features"], np.float32)
        except Exception as error:  # a damaged archive raises errors of many kinds
            needs = "the arrays names (of strings, not objects) and features"
            raise DataError(f"{self.file} cannot be read as an archive with {needs}: {error}") from error
        if features.ndim != 2 or len(features) != len(listed):
            raise DataError(f"{self.file} has {len(listed)} names, and features of shape {features.shape}")
        if doubled := [name for name, count in Counter(listed).items() if count > 1]:
            raise DataError(f"{self.file} has more than one row for {some(doubled, ', ')}")
        row = {name: row for row, name in enumerate(listed)}
        if missing := [name for name in names if name not in row]:
            raise DataError(f"{self.file} has no row for {some(missing, ', ')}")
        features = features[[row[name] for name in names]]
        if len(bad := names[~np.isfinite(features).all(1)]):
            raise DataError(f"{self.file} has features that are not finite for {some(bad.tolist(), ', ')}")
        return features

    def checked(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def _fit(self, task: Task) -> Encoder:
        return _Unchanged(method=self)

    @property
    def note(self) -> str:
        return "features from a file: what they were fitted on is not checked"

    def config(self) -> dict[str, Any]:
        return {"name": self.name}


class _Unchanged(Encoder):
    def _encode(self, pixels: np.ndarray) -> Encoding:
        return Encoding(pixels)

    def state(self) -> State:
        raise UnsavableError("features from a file have no encoder")

"""Saving a training as it goes, so that one that is killed can resume."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from sarjax import checkpoint
from sarjax.state import State


@dataclass(frozen=True)
class Snapshots:
    folder: Path  # for this training alone
    seconds: float = 60.0  # between snapshots, at least

    def latest(self) -> State | None:
        path = max(self.folder.glob("epoch-*"), default=None)
        return checkpoint.restore(path) if path else None

    def save(self, epoch: int, state: State) -> None:
        """Save a snapshot, and only then delete the older ones."""
        older = list(self.folder.glob("epoch-*"))
        checkpoint.save(self.folder / f"epoch-{epoch:08d}", state)
        for path in older:
            shutil.rmtree(path)

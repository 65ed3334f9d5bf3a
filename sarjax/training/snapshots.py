"""Saving a training as it goes, so that one that is killed can resume."""

import shutil
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sarjax import checkpoint
from sarjax.state import State


@dataclass(frozen=True)
class Snapshots:
    folder: Path  # for this training alone
    seconds: float = 60.0  # between snapshots, at least

    def latest(self) -> State | None:
        path = max(self.folder.glob("epoch-*"), default=None)
        return checkpoint.restore(path) if path else None

    def save(self, state: State) -> None:
        """Save a snapshot, whose settings are its history, and only then delete the older ones."""
        epoch = len(state.settings["epochs"]) - 1
        older = list(self.folder.glob("epoch-*"))
        checkpoint.save(self.folder / f"epoch-{epoch:08d}", state)
        for path in older:
            shutil.rmtree(path)


class SnapshotWriter:
    """Writes in a thread of its own, while the device goes on. One round of snapshots waits at most."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._writing: list[Future[None]] = []

    def write(self, states: Sequence[tuple[Snapshots, State]]) -> None:
        self._wait()
        self._writing = [self._thread.submit(snapshots.save, state) for snapshots, state in states]

    def _wait(self) -> None:
        for written in self._writing:
            written.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._wait()

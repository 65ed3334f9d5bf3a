"""The chips that a method learns from, and what is learnt of them with no labels."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

import sarjax
from data_builder.copies import fingerprint
from data_builder.files import replacing
from data_builder.order import content_keys, content_order
from data_builder.views import SIDE, in_paper_view


class Pool:
    """Chips in `content_order`, so that the order of files cannot reach a result.

    Parameters
    ----------
    pixels : ndarray
        The chips, labelled or not, in some view.
    cache : Path, optional
        A folder in which pools of the same chips share what is `learnt`.
    ordered : bool
        Whether the chips are in order already.
    """

    def __init__(self, pixels: np.ndarray, cache: Path | None = None, *, ordered: bool = False) -> None:
        # For each chip, its row among those given.
        self.order = np.arange(len(pixels)) if ordered else content_order(content_keys(pixels))
        self.pixels = pixels if ordered else pixels[self.order]
        self.cache = cache
        self._memory: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def in_paper_view(self) -> "Pool":
        """The same chips in the same order, for a part that takes the paper's view."""
        if self.pixels.shape[1:] == (SIDE, SIDE):
            return self
        return self.remembered("paper", lambda: Pool(in_paper_view(self.pixels), self.cache, ordered=True))

    def remembered[T](self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, which is done once for this object."""
        if key not in self._memory:
            self._memory[key] = work()
        return self._memory[key]

    def learnt(self, name: str, settings: Hashable, work: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        """The named arrays and numbers of label-free `work`, done once for these chips and settings."""
        return self.remembered((name, settings), lambda: self._cached(name, settings, work))

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(np.array([fingerprint(chip) for chip in self.pixels]))

    def _cached(self, name: str, settings: Hashable, work: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        """A cache that is damaged is made again, and one that cannot be written is done without."""
        if self.cache is None:
            return dict(work())
        digest = hashlib.sha256(f"{self._fingerprint} {settings!r}".encode()).hexdigest()[:24]
        path = self.cache / f"{name}-{sarjax.__version__}-{digest}.npz"
        with ExitStack() as stack:
            with suppress(OSError):  # jobs that run at once wait for the first one's work
                stack.enter_context(FileLock(self.cache / "locks" / path.stem))
            with suppress(Exception), path.open("rb") as file, np.load(file) as stored:
                return {key: array if array.ndim else array.item() for key, array in stored.items()}
            found = dict(work())
            with suppress(OSError), replacing(path, "wb") as new:
                np.savez(new, **found)
            return found

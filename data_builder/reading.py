"""Reading a user's own files and arrays, and finding the copies among them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from data_builder import copies
from data_builder.chips import DataError
from data_builder.formats import read_amplitude
from data_builder.formats.raster import LARGEST_SIDE, SCALES, to_amplitude
from data_builder.paths import log
from data_builder.window import SIDE, choose_window, frame, needed_window

NAMED = 10  # files that one message names
SMALLEST_WINDOW = 8
Source = Path | np.ndarray
T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    """How files and arrays become chips. A model stores this, so that prediction matches training."""

    scale: str = "amplitude"
    band: int | None = None
    window: int | None = None  # in the files' pixels; None until it is chosen

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise DataError(f"unknown --scale {self.scale!r}; choose from {', '.join(SCALES)}")
        if self.window is not None and not SMALLEST_WINDOW <= self.window <= LARGEST_SIDE:
            raise DataError(f"--window={self.window} is not from {SMALLEST_WINDOW} to {LARGEST_SIDE} pixels")

    def each(self, chips: Sequence[Source], use: Callable[[np.ndarray], T]) -> Iterator[T | DataError]:
        """`use` of each chip's amplitude, in order, or the error that it gave."""

        def read(index: int, chip: Source) -> T | DataError:
            try:
                if isinstance(chip, Path):
                    return use(read_amplitude(chip, self.scale, self.band))
                return use(to_amplitude(np.asanyarray(chip), self.scale, self.band))
            except ValueError as error:  # a new error, because the traceback holds the pixels
                return DataError(str(error) if isinstance(chip, Path) else f"chip {index}: {error}")

        return (read(index, chip) for index, chip in enumerate(chips))

    def survey(self, chips: Sequence[Source]) -> list["Surveyed"]:
        """Look at every chip, and refuse all that are bad at once."""
        return all_read(self.each(chips, Surveyed.of))

    def fitted(self, surveyed: Iterable["Surveyed"]) -> "Reading":
        """With a window that holds these chips' objects, unless one is set."""
        return replace(self, window=self.window or choose_window([s.needs for s in surveyed]))

    def frame(self, amplitude: np.ndarray, size: int = SIDE) -> np.ndarray:
        return frame(amplitude, self.window or SIDE, size)

    def pixels(self, chips: Sequence[Source], size: int = SIDE) -> np.ndarray:
        return np.stack(all_read(self.each(chips, lambda amplitude: self.frame(amplitude, size))))


class Surveyed(NamedTuple):
    shape: tuple[int, ...]
    fingerprint: str
    needs: float  # the window that holds its object

    @classmethod
    def of(cls, amplitude: np.ndarray) -> "Surveyed":
        return cls(amplitude.shape, copies.fingerprint(amplitude), needed_window(amplitude))


def all_read(results: Iterable[T | DataError]) -> list[T]:
    """The results of `Reading.each`, or one error that names the bad chips."""
    results = list(results)
    if errors := [result for result in results if isinstance(result, DataError)]:
        raise DataError(_some(errors, "\n"))
    return [result for result in results if not isinstance(result, DataError)]


def _some(items: Sequence[object], separator: str = "\n  ") -> str:
    more = [f"and {len(items) - NAMED} more"] * (len(items) > NAMED)
    return separator.join([*map(str, items[:NAMED]), *more])


def distinct(paths: Sequence[object], surveyed: Sequence[Surveyed], labels: Sequence[int]) -> list[int]:
    """One row for each image, labelled if any copy is. Copies under different labels are left out, aloud."""
    groups = defaultdict(list)
    for row, chip in enumerate(surveyed):
        groups[chip.fingerprint].append(row)
    kept = []
    torn = []
    for rows in groups.values():
        if len({labels[row] for row in rows} - {-1}) > 1:
            torn.append(" = ".join(str(paths[row]) for row in rows))
        else:
            kept.append(max(rows, key=labels.__getitem__))
    if torn:
        log.warning("Left out %d image(s) found under different labels:\n  %s", len(torn), _some(torn))
    return sorted(kept)


def report_seen(paths: Sequence[Path], outcome: str) -> None:
    """Name the chips that are in both a training and an evaluation set."""
    if paths:
        log.warning("%d chip(s) are both trained and tested on, %s:\n  %s", len(paths), outcome, _some(paths))

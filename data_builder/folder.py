"""A user's own files as chips. They do not pass through TFDS."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from data_builder import copies
from data_builder.chips import Chips, DataError
from data_builder.formats import read_amplitude
from data_builder.formats.raster import LARGEST_SIDE, SCALES, to_amplitude
from data_builder.paths import class_folders, index_classes, log, loosely
from data_builder.window import SIDE, choose_window, frame, needed_window

FOLDS = 4  # a split tests on one of these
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
        return _all(self.each(chips, Surveyed.of))

    def fitted(self, surveyed: Iterable["Surveyed"]) -> "Reading":
        """With a window that holds these chips' objects, unless one is set."""
        return replace(self, window=self.window or choose_window([s.needs for s in surveyed]))

    def frame(self, amplitude: np.ndarray, size: int = SIDE) -> np.ndarray:
        return frame(amplitude, self.window or SIDE, size)

    def pixels(self, chips: Sequence[Source], size: int = SIDE) -> np.ndarray:
        return np.stack(_all(self.each(chips, lambda amplitude: self.frame(amplitude, size))))


class Surveyed(NamedTuple):
    shape: tuple[int, ...]
    fingerprint: str
    needs: float  # the window that holds its object

    @classmethod
    def of(cls, amplitude: np.ndarray) -> "Surveyed":
        return cls(amplitude.shape, copies.fingerprint(amplitude), needed_window(amplitude))


def _all(results: Iterable[T | DataError]) -> list[T]:
    results = list(results)
    if errors := [result for result in results if isinstance(result, DataError)]:
        raise DataError(_some(errors, "\n"))
    return [result for result in results if not isinstance(result, DataError)]


def _some(items: Sequence[object], separator: str = "\n  ") -> str:
    more = [f"and {len(items) - NAMED} more"] * (len(items) > NAMED)
    return separator.join([*map(str, items[:NAMED]), *more])


def distinct(paths: Sequence[Path], surveyed: Sequence[Surveyed], labels: Sequence[int]) -> list[int]:
    """One row for each image, labelled if any copy is. Copies under different labels are left out, aloud."""
    groups = defaultdict(list)
    for row, chip in enumerate(surveyed):
        groups[chip.fingerprint].append(row)
    kept, torn = [], []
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


def load_folder(root: Path, reading: Reading, size: int, seed: int = 0) -> tuple[Chips, Chips]:
    """Class folders under `train/` and `test/`, or under `root` itself, which is then split by seed."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder")
    parts = {loosely(entry.name): entry for entry in root.iterdir() if entry.is_dir()}
    given = {"train", "test"} <= set(parts)
    sides = [class_folders(parts[name]) for name in ("train", "test")] if given else [class_folders(root)]
    paths = [path for side in sides for path in side]
    classes, labels = index_classes([name for side in sides for name in side.values()])
    surveyed = reading.survey(paths)
    # Test chips first, so that theirs is the copy kept of a chip on both sides.
    order = list(range(len(paths)))[:: -1 if given else 1]
    kept = distinct([paths[i] for i in order], [surveyed[i] for i in order], [labels[i] for i in order])
    rows, label_array = np.sort(np.array(order)[kept]), np.array(labels)
    if given:
        tested, trained = rows >= len(sides[0]), {chip.fingerprint for chip in surveyed[: len(sides[0])]}
        report_seen(
            [paths[i] for i in rows[tested] if surveyed[i].fingerprint in trained], "so only tested on"
        )
    else:
        rows = rows[np.argsort([surveyed[i].fingerprint for i in rows])]  # so that names do not decide
        tested = _split([paths[i] for i in rows], label_array[rows], reading, seed)
    if missing := sorted(set(range(len(classes))) - set(label_array[rows[~tested]])):
        raise DataError(f"{root} has no chip of class {classes[missing[0]]} to train on")
    if len(classes) < 2 or not tested.any():
        raise DataError(f"{root} needs at least two class folders, and enough distinct chips to test on")
    reading = reading.fitted(surveyed[i] for i in rows[~tested])

    def chips(rows: np.ndarray) -> Chips:
        names = np.array([paths[i].relative_to(root.absolute()).as_posix() for i in rows])
        pixels, unknown = reading.pixels([paths[i] for i in rows], size), np.full(len(rows), np.nan)
        return Chips(pixels, label_array[rows], names, unknown, unknown, classes)

    return chips(rows[~tested]), chips(rows[tested])


def _split(paths: Sequence[Path], labels: np.ndarray, reading: Reading, seed: int) -> np.ndarray:
    """Whether each chip is tested on: a quarter of each class, with near-copies on one side."""
    groups = copies.near_copy_groups(np.stack(_all(reading.each(paths, copies.speckle))))
    wanted, tested = np.bincount(labels) / FOLDS, np.zeros(len(labels), bool)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    for group in np.random.default_rng([seed, 5]).permutation(len(members)):
        counts = np.bincount(labels[members[group]], minlength=len(wanted))
        if (counts <= wanted + 0.5).all():
            wanted, tested[members[group]] = wanted - counts, True
    return tested

"""The `folder` data set: a user's class folders. It does not pass through TFDS."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_builder import copies
from data_builder.chips import Chips, DataError
from data_builder.paths import class_folders, index_classes, loosely
from data_builder.reading import Reading, all_read, distinct, report_seen

TEST_SHARE = 0.25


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
    rows = np.sort(np.array(order)[kept])
    label_array = np.array(labels)
    if given:
        tested = rows >= len(sides[0])
        trained = {chip.fingerprint for chip in surveyed[: len(sides[0])]}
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
        pixels = reading.pixels([paths[i] for i in rows], size)
        unknown = np.full(len(rows), np.nan)
        return Chips(pixels, label_array[rows], names, unknown, unknown, classes)

    return chips(rows[~tested]), chips(rows[tested])


def _split(paths: Sequence[Path], labels: np.ndarray, reading: Reading, seed: int) -> np.ndarray:
    """Whether each chip is tested on: a quarter of each class, with near-copies on one side."""
    groups = copies.near_copy_groups(np.stack(all_read(reading.each(paths, copies.speckle))))
    wanted = np.bincount(labels) * TEST_SHARE
    tested = np.zeros(len(labels), bool)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    for group in np.random.default_rng([seed, 5]).permutation(len(members)):
        counts = np.bincount(labels[members[group]], minlength=len(wanted))
        if (counts <= wanted + 0.5).all():
            wanted = wanted - counts
            tested[members[group]] = True
    return tested

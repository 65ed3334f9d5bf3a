"""The `folder` data set: a user's own chips. It does not pass through TFDS."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_builder import copies, folders
from data_builder.chips import Chips, DataError
from data_builder.folders import Entry
from data_builder.paths import log, loosely, some
from data_builder.reading import Reading
from data_builder.selection import chosen_classes, further_chips
from data_builder.survey import Summary, distinct, fitted, report_seen, signatures, survey
from data_builder.views import SIDE, View

TEST_SHARE = 0.25


def load_folder(
    root: Path,
    size: int,
    views: Sequence[View],
    wanted: Sequence[str] | None = None,
    unlabeled: Path | None = None,
    split_seed: int = 0,
    include: Sequence[str] = (),
    labels: str | Path | None = None,
    **options: object,
) -> tuple[Chips, Chips]:
    """The chips of its split folders or, if it has none, a split drawn by seed. `options` are `Reading`'s."""
    reading = Reading(**options)  # type: ignore[arg-type]
    entries = folders.labelled(root, reading, include, Path(labels).expanduser() if labels else None)
    test_split = folders.held_out_split(entries)
    entries = sorted(_usable(entries, test_split), key=lambda entry: entry.split == test_split)
    chosen = set(map(loosely, chosen_classes(wanted, folders.index_classes([e.label for e in entries])[0])))
    entries = [entry for entry in entries if loosely(entry.label) in chosen]
    classes, numbers = folders.index_classes([entry.label for entry in entries])
    summaries = survey([entry.path for entry in entries], reading)

    # Test chips first, so that theirs is the copy kept of a chip on both sides.
    order = list(range(len(entries)))[:: -1 if test_split else 1]
    paths = [entries[row].path for row in order]
    kept = distinct(paths, [summaries[row] for row in order], [numbers[row] for row in order])
    rows = np.sort(np.array(order)[kept])
    truth = np.array(numbers)
    if test_split:
        tested = np.array([entries[row].split == test_split for row in rows])
        _report_shared(entries, summaries, rows[tested], test_split)
        clean = ~_leaks([entries[row] for row in rows], [summaries[row] for row in rows], tested)
        rows = rows[clean]
        tested = tested[clean]
    else:
        rows = rows[np.argsort([summaries[row].fingerprint for row in rows])]  # so that names do not decide
    groups = np.zeros(len(entries), int)
    named = [entries[row].group for row in rows]
    groups[rows] = copies.groups_of(signatures([summaries[row] for row in rows]), named)
    if not test_split:
        tested = _split(groups[rows], truth[rows], split_seed)
    if missing := sorted(set(range(len(classes))) - set(truth[rows[~tested]])):
        raise DataError(f"{root} has no chip of class {classes[missing[0]]} to train on")
    if len(classes) < 2 or not tested.any():
        raise DataError(f"{root} needs at least two classes, and enough distinct chips or groups to test on")
    reading = fitted(reading, [summaries[row] for row in rows[~tested]])

    def read(chips: list[Entry]) -> tuple[list[str], np.ndarray, dict[str, np.ndarray]]:
        paths = [chip.path for chip in chips]
        others = {str(view): reading.pixels(paths, view, size / SIDE) for view in views}
        return [chip.name for chip in chips], reading.pixels(paths, surround=size / SIDE), others

    def chips(rows: np.ndarray) -> Chips:
        names, pixels, others = read([entries[row] for row in rows])
        unknown = np.full(len(rows), np.nan)
        return Chips(
            pixels=pixels,
            labels=truth[rows],
            names=np.array(names),
            azimuth=unknown,
            elevation=unknown,
            classes=classes,
            groups=groups[rows],
            views=others,
        )

    train = chips(rows[~tested])
    if unlabeled:
        train = train.with_unlabelled(*read(further_chips(unlabeled, reading, signatures(summaries))))
    return train, chips(rows[tested])


def _usable(entries: list[Entry], test_split: str) -> list[Entry]:
    """The labelled chips. Beside `train` and `test`, no other folder is used."""
    splits = {entry.split for entry in entries}
    wanted = {"train", test_split} if test_split and "train" in splits else splits
    kept = [entry for entry in entries if entry.label and entry.split in wanted]
    if not kept:
        raise DataError("no chip has a label")
    if len(kept) < len(entries):
        log.warning("Left out %d chip(s) with no label, or in neither split", len(entries) - len(kept))
    return kept


def _report_shared(
    entries: list[Entry], summaries: list[Summary], tested: np.ndarray, test_split: str
) -> None:
    trained = {
        s.fingerprint for entry, s in zip(entries, summaries, strict=True) if entry.split != test_split
    }
    report_seen(
        [entries[row].path for row in tested if summaries[row].fingerprint in trained], "so only tested on"
    )


def _leaks(entries: list[Entry], summaries: list[Summary], tested: np.ndarray) -> np.ndarray:
    """Whether each chip is a test chip that is a near-copy of a training chip, or in its group."""
    pairs = copies.near_copies(signatures(summaries))
    leaks = np.zeros(len(entries), bool)
    sides = tested[pairs]
    across = sides[:, 0] != sides[:, 1]
    leaks[pairs[across]] = True
    groups = np.array([entry.group for entry in entries])
    leaks |= (groups != "") & np.isin(groups, groups[~tested])
    leaks &= tested
    if leaks.any():
        named = some([entries[row].path for row in np.flatnonzero(leaks)])
        log.warning(
            "Left out %d test chip(s) that copy a training chip or share its group:\n  %s", leaks.sum(), named
        )
    return leaks


def _split(groups: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Whether each chip is tested on: about a quarter of each class, with each group on one side."""
    counts = np.zeros((groups.max() + 1, labels.max() + 1))  # of each class, in each group
    np.add.at(counts, (groups, labels), 1)
    wanted = counts.sum(0) * TEST_SHARE
    tested = np.zeros(len(counts), bool)
    order = np.random.default_rng([seed, 5]).permutation(len(counts))
    for group in order:
        if (counts[group] <= wanted + 0.5).all():
            wanted -= counts[group]
            tested[group] = True
    # A few large groups, such as scenes, may each hold too much of some class. Add those that fit best.
    while wanted.sum() > len(labels) * TEST_SHARE / 2:
        spare = ~tested & (counts[~tested].sum(0) > counts).all(1)  # each class keeps a chip to train on
        misfit = np.where(spare, abs(wanted - counts).sum(1), np.inf)
        group = order[misfit[order].argmin()]
        if not spare[group] or (tested.any() and misfit[group] >= abs(wanted).sum()):
            break
        wanted -= counts[group]
        tested[group] = True
    return tested[groups]

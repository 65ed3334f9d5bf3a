"""Limiting a data set to some of its classes, and adding chips with no label to its pool."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from data_builder import copies, folders
from data_builder.chips import DataError
from data_builder.folders import Entry
from data_builder.paths import log, loosely, some
from data_builder.reading import Reading
from data_builder.survey import distinct, signatures, survey


def chosen_classes(wanted: Iterable[str] | None, classes: Sequence[str]) -> list[str]:
    """Those that are wanted, in the data set's order and spelling. None wants all."""
    if wanted is None:
        return list(classes)
    known = {loosely(name): name for name in classes}
    if unknown := [name for name in wanted if loosely(name) not in known]:
        raise DataError(f"--classes names {unknown[0]!r}, and the classes are {', '.join(classes)}")
    chosen = {known[loosely(name)] for name in wanted}
    if len(chosen) < 2:
        raise DataError("--classes needs at least two classes")
    return [name for name in classes if name in chosen]


def further_chips(root: Path, reading: Reading, known: copies.Signature) -> list[Entry]:
    """A folder's distinct chips, less near-copies of the `known` ones, which may be tested on."""
    entries = folders.entries(root, reading)
    paths = [entry.path for entry in entries]
    summaries = survey(paths, reading)
    rows = np.array(distinct(paths, summaries, [-1] * len(paths)))
    copied = np.unique(copies.copies_among(known, signatures([summaries[row] for row in rows]))[:, 1])
    if len(copied) == len(rows):
        raise DataError(f"every chip of --unlabeled={root} is in the data set already, or copies one that is")
    if len(copied):
        named = some([paths[row] for row in rows[copied]])
        log.warning("Left out %d unlabelled chip(s) that copy the data set's:\n  %s", len(copied), named)
    return [entries[row]._replace(name=f"unlabeled/{entries[row].name}") for row in np.delete(rows, copied)]

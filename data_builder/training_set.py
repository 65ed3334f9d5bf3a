"""The chips that a user's model learns from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from data_builder import copies
from data_builder.chips import DataError
from data_builder.reading import Reading, Source
from data_builder.survey import Summary, distinct, fitted, names_of, signatures, survey
from data_builder.views import View


class TrainingSet(NamedTuple):
    """One row for each distinct image, labelled or not."""

    rows: list[int]  # among the chips given
    summaries: list[Summary]
    labels: np.ndarray  # indices into `classes`, and −1 where there is none
    classes: Sequence[Any]
    reading: Reading  # fitted to these chips
    pixels: np.ndarray
    groups: np.ndarray  # a number that near-copies share, and so do chips that the user has grouped
    originals: np.ndarray  # for each chip given, the row that it is or is an exact copy of; −1 if left out

    @classmethod
    def read(
        cls,
        chips: Sequence[Source],
        labels: Sequence[int],
        classes: Sequence[Any],
        reading: Reading,
        view: View,
        groups: Sequence[Any] | None = None,
    ) -> "TrainingSet":
        summaries = survey(chips, reading)
        rows = distinct(names_of(chips), summaries, labels)
        kept = np.array(labels)[rows]
        if lost := sorted(set(range(len(classes))) - set(kept)):
            raise DataError(f"class {classes[lost[0]]} has only chips that also have another label")
        place = {summaries[row].fingerprint: place for place, row in enumerate(rows)}
        originals = np.array([place.get(summary.fingerprint, -1) for summary in summaries])
        summaries = [summaries[row] for row in rows]
        reading = fitted(reading, summaries)
        pixels = reading.pixels([chips[row] for row in rows], view)
        named = [] if groups is None else [groups[row] for row in rows]
        together = copies.groups_of(signatures(summaries), named)
        return cls(rows, summaries, kept, classes, reading, pixels, together, originals)

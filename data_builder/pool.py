"""The chips that a user's model learns from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_builder.chips import DataError
from data_builder.reading import Reading, Source, Surveyed, distinct


class Pool(NamedTuple):
    """One row for each distinct image."""

    rows: list[int]  # among the chips given
    surveyed: list[Surveyed]
    labels: np.ndarray  # indices into `classes`, and −1 where there is none
    classes: Sequence[Any]
    reading: Reading  # with its window chosen
    pixels: np.ndarray

    @classmethod
    def read(
        cls, chips: Sequence[Source], labels: Sequence[int], classes: Sequence[Any], reading: Reading
    ) -> "Pool":
        surveyed = reading.survey(chips)
        names = [chip if isinstance(chip, Path) else f"chip {row}" for row, chip in enumerate(chips)]
        rows = distinct(names, surveyed, labels)
        kept = np.array(labels)[rows]
        surveyed = [surveyed[row] for row in rows]
        if lost := sorted(set(range(len(classes))) - set(kept)):
            raise DataError(f"class {classes[lost[0]]} has only chips that also have another label")
        reading = reading.fitted(surveyed)
        return cls(rows, surveyed, kept, classes, reading, reading.pixels([chips[row] for row in rows]))

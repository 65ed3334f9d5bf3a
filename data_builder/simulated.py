"""Simulated chips in SAMPLE's counts and angles, so that everything runs with no download."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from data_builder.builder import SPLITS, STORED_SIZE, ChipBuilder, ChipFile, example
from data_builder.chips import DataError
from data_builder.sample import TABLE_1
from data_builder.scattering import simulated_chips


class Simulated(ChipBuilder):
    """Simulated scattering-centre objects with shadow and speckle. Figures on them are not results."""

    COUNTS: ClassVar = {f"simulated_{i}": counts for i, counts in enumerate(TABLE_1.values())}
    SIMULATED = True

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        if source_dir is not None:
            raise DataError(
                f"the simulated data set reads no files; choose the data set that {source_dir} holds"
            )
        return []

    def _generate_examples(self, split: str) -> Iterator[tuple[str, dict[str, Any]]]:
        counts = [both[SPLITS.index(split)] for both in self.COUNTS.values()]
        chips = simulated_chips(counts, split, STORED_SIZE)
        for name, *rest in zip(chips.names, chips.pixels, chips.azimuth, chips.elevation, strict=True):
            label, file = name.split("/")
            if label in self.counts:
                yield example(label, file, *rest)

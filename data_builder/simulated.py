"""Simulated chips in SAMPLE's counts and angles, so that everything runs with no download."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from data_builder.builder import SPLITS, STORED_SIZE, ChipBuilder, ChipFile, example
from data_builder.chips import DataError
from data_builder.sample import TABLE_1
from data_builder.scattering import random_vehicle, render

SEED = 0
_ELEVATIONS = {"train": (14, 15, 16), "test": (17,)}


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
        part = SPLITS.index(split)
        for number, (label, counts) in enumerate(self.COUNTS.items()):
            if label not in self.counts:
                continue
            vehicle = random_vehicle(np.random.default_rng([SEED, number]))
            rng = np.random.default_rng([SEED, number, 1 + part])
            azimuths = 10 + 70 * (np.arange(counts[part]) + rng.random(counts[part])) / counts[part]
            for i, azimuth in enumerate(azimuths):
                elevation = float(rng.choice(_ELEVATIONS[split]))
                amplitude = render(vehicle, azimuth, elevation, STORED_SIZE, rng)
                yield example(label, f"{split}_{i:03d}", np.sqrt(amplitude), azimuth, elevation)

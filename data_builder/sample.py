"""SAMPLE's measured chips (Lewis and others, AFRL), split by elevation as in the paper's Table 1."""

import re
from pathlib import Path
from typing import ClassVar

import numpy as np

from data_builder.builder import ChipBuilder, ChipFile
from data_builder.cache import cache_dir
from data_builder.chips import DataError
from data_builder.download import fetch_folder
from data_builder.formats import read_grey
from data_builder.paths import files_under

REPOSITORY = "https://github.com/benjaminlewis-afrl/SAMPLE_dataset_public.git"
COMMIT = "1bae4156afcba7ad9c9f2eb743ed20675ed14fb1"
TABLE_1 = {
    "2s1": (116, 58),
    "bmp2": (55, 52),
    "btr70": (43, 49),
    "m1": (78, 51),
    "m2": (75, 53),
    "m35": (76, 53),
    "m548": (75, 53),
    "m60": (116, 60),
    "t72": (56, 52),
    "zsu23": (116, 58),
}
_SPLITS = {14: "train", 15: "train", 16: "train", 17: "test"}
_NAME = re.compile(r".+_real_.*elevDeg_(\d+)_azCenter_(\d+)_(\d+)_serial_\w+\.png", re.IGNORECASE)


class Sample(ChipBuilder):
    """SAMPLE's measured chips in the `qpm` (square root) rendering: 14–16° to train, 17° to test."""

    COUNTS: ClassVar = TABLE_1
    RENDERING = "qpm"

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        inside = Path("png_images", self.RENDERING, "real")
        if source_dir is None:
            source_dir = fetch_folder(REPOSITORY, COMMIT, inside, cache_dir() / "downloads")
        # The repository's root, the folder of classes, or any folder between them.
        candidates = (source_dir.joinpath(*inside.parts[i:]) for i in range(3))
        folder = next((path for path in candidates if path.is_dir()), source_dir)
        if (rendering := folder.resolve().parent.name) in {"qpm", "decibel"} - {self.RENDERING}:
            raise DataError(f"{folder} holds the {rendering} images, and {self.name} needs {self.RENDERING}")
        sources = []
        files = files_under(folder)
        for path in files:
            name = _NAME.fullmatch(path.name)
            label = path.parent.name.lower()
            in_place = path.parent.parent == folder.absolute() and label in self.COUNTS
            if in_place and name and int(name[1]) in _SPLITS:
                elevation = int(name[1])
                azimuth = float(f"{name[2]}.{name[3]}")
                sources.append(ChipFile(path, _SPLITS[elevation], label, azimuth, elevation))
        self._check_counts(sources, folder, files)
        return sources

    def _read(self, source: ChipFile) -> tuple[np.ndarray, float]:
        return read_grey(source.path), source.azimuth


class SampleDecibel(Sample):
    """SAMPLE's measured chips in the `decibel` rendering, left on that scale."""

    RENDERING = "decibel"
    LOGARITHMIC = True

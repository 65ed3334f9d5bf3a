"""SAMPLE's measured chips (Lewis and others, AFRL), split by elevation as in the paper's Table 1."""

import re
from collections.abc import Iterable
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
_NAME = re.compile(r".+_(real|synth)_.*elevDeg_(\d+)_azCenter_(\d+)_(\d+)_serial_\w+\.png", re.IGNORECASE)


class Sample(ChipBuilder):
    """SAMPLE's measured chips in the `qpm` (square root) rendering: 14–16° to train, 17° to test."""

    COUNTS: ClassVar = TABLE_1
    SCALE = "root"
    RENDERING = "qpm"
    KINDS: ClassVar = {"train": "real", "test": "real"}

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        kinds = set(self.KINDS.values())
        inside = Path("png_images", self.RENDERING, *(kinds if len(kinds) == 1 else ()))
        source_dir = source_dir or self._download(kinds)
        # The repository's root, that folder, or any folder between them.
        candidates = (source_dir.joinpath(*inside.parts[i:]) for i in range(len(inside.parts)))
        folder = next((path for path in candidates if path.is_dir()), source_dir)
        for rendering in {"qpm", "decibel"} - {self.RENDERING}:
            if rendering in folder.resolve().parts[-2:]:
                raise DataError(
                    f"{folder} holds the {rendering} images, and {self.name} needs {self.RENDERING}"
                )
        files = files_under(folder)
        sources = filter(None, (self._source(path, folder.absolute()) for path in files))
        return self._checked(list(sources), folder, files)

    def _download(self, kinds: Iterable[str]) -> Path:
        """The folder that holds each kind's."""
        inside = [Path("png_images", self.RENDERING, kind) for kind in kinds]
        fetched = [fetch_folder(REPOSITORY, COMMIT, folder, cache_dir() / "downloads") for folder in inside]
        return fetched[0].parent

    def _source(self, path: Path, folder: Path) -> ChipFile | None:
        """What its name says of a chip in `CLASS/` or `KIND/CLASS/`, if it belongs."""
        if not (name := _NAME.fullmatch(path.name)):
            return None
        kind = name[1].lower()
        elevation = int(name[2])
        label = path.parent.name.lower()
        split = _SPLITS.get(elevation, "")
        if path.parent.parent in (folder, folder / kind) and self.KINDS.get(split) == kind:
            return ChipFile(path, split, label, float(f"{name[3]}.{name[4]}"), elevation)
        return None

    def _read(self, source: ChipFile) -> tuple[np.ndarray, float]:
        return read_grey(source.path), source.azimuth


class SampleDecibel(Sample):
    """SAMPLE's measured chips in the `decibel` rendering, left on that scale."""

    RENDERING = "decibel"
    LOGARITHMIC = True


class SampleSynthetic(Sample):
    """Trained on SAMPLE's synthetic chips at 14–16°, and tested on its measured chips at 17°."""

    KINDS: ClassVar = {"train": "synth", "test": "real"}

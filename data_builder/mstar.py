"""MSTAR (DARPA and AFRL), from the layout of its public discs or from `train/` and `test/` class folders."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np

from data_builder.builder import ChipBuilder, ChipFile
from data_builder.chips import DataError
from data_builder.folders import split_named
from data_builder.formats import read_grey
from data_builder.formats.phoenix import read_phoenix
from data_builder.paths import files_under

# The folders after `<depression>_DEG/`: a vehicle and its serial, or a collection, scene 1 and a vehicle.
_FOLDER = re.compile(r"/(\d+)_DEG/(?:COL\d/SCENE1/)?([^/]+|[^/]+/SN_[^/]+)$")
_SERIALS = {"BMP2/SN_9563": "BMP2", "BTR70/SN_C71": "BTR70", "T72/SN_132": "T72"}
_RAW = re.compile(r"\.\d{3}")
_IMAGES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")


def _letters(name: str) -> str:
    return re.sub(r"SN|[\W_]", "", name.upper())


class _Mstar(ChipBuilder):
    DEPRESSIONS: ClassVar[Mapping[int, str]]

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        if source_dir is None:
            raise DataError(f"{self.name} needs the folder that holds your MSTAR discs")
        files = files_under(source_dir)
        chips: dict[tuple[Path, str], ChipFile] = {}
        placed = [path for path in files if _RAW.fullmatch(path.suffix) or path.suffix.lower() in _IMAGES]
        found = list(filter(None, map(self._on_disc, placed)))
        found = found or list(filter(None, (self._in_split(path, source_dir) for path in placed)))
        for file in found:
            chip = (file.path.parent, file.path.name.split(".")[0].upper())
            if (
                _RAW.fullmatch(file.path.suffix) or chip not in chips
            ):  # discs hold a JPEG beside each raw chip
                chips[chip] = file
        sources = list(chips.values())
        self._check_counts(sources, source_dir, files)
        return sources

    def _on_disc(self, path: Path) -> ChipFile | None:
        if not (folder := _FOLDER.search(path.parent.as_posix().upper())):
            return None
        depression = int(folder[1])
        label = self._label(depression, folder[2])
        if depression not in self.DEPRESSIONS or label not in self.COUNTS:
            return None
        return ChipFile(path, self.DEPRESSIONS[depression], label, elevation=depression)

    def _in_split(self, path: Path, root: Path) -> ChipFile | None:
        """A chip in `train/CLASS/` or `test/CLASS/`, with a class spelt like `BTR_60` or `btr60`."""
        folders = path.relative_to(root.absolute()).parts[:-1]
        splits = [split_named(folder) for folder in folders]
        for depression, split in self.DEPRESSIONS.items():
            if split in splits:
                below = _letters("".join(folders[splits.index(split) + 1 :]))
                for label in self.COUNTS:
                    serials = [serial for serial, vehicle in _SERIALS.items() if vehicle == label]
                    if below in map(_letters, [label, *serials]):
                        return ChipFile(path, split, label, elevation=depression)
        return None

    def _label(self, depression: int, vehicle: str) -> str:
        # The T-72 of the other angles was not imaged at 30°; variant A64 stands in for it.
        return "T72" if (depression, vehicle) == (30, "A64") else _SERIALS.get(vehicle, vehicle)

    def _read(self, source: ChipFile) -> tuple[np.ndarray, float]:
        if source.path.suffix.lower() in _IMAGES:
            return np.sqrt(read_grey(source.path)), math.nan
        amplitude, header = read_phoenix(source.path)
        try:
            return np.sqrt(amplitude), float(header.get("TargetAz") or "nan")
        except ValueError as error:
            raise DataError(f"{source.path} has a TargetAz that is not a number") from error


class MstarSoc(_Mstar):
    """MSTAR's standard operating conditions: ten vehicles, trained at 17° and tested at 15°."""

    DEPRESSIONS: ClassVar = {17: "train", 15: "test"}
    COUNTS: ClassVar = {
        "2S1": (299, 274),
        "BMP2": (233, 195),
        "BRDM_2": (298, 274),
        "BTR70": (233, 196),
        "BTR_60": (256, 195),
        "D7": (299, 274),
        "T62": (299, 273),
        "T72": (232, 196),
        "ZIL131": (299, 274),
        "ZSU_23_4": (299, 274),
    }


class MstarDepression(_Mstar):
    """MSTAR across a large change of depression: four vehicles, trained at 17° and tested at 30°."""

    DEPRESSIONS: ClassVar = {17: "train", 30: "test"}
    COUNTS: ClassVar = {"2S1": (299, 288), "BRDM_2": (298, 287), "T72": (232, 288), "ZSU_23_4": (299, 288)}


class MstarSerials(_Mstar):
    """MSTAR's look-alikes: three BMP2 and three T72 as six classes, trained at 17° and tested at 15°."""

    DEPRESSIONS: ClassVar = {17: "train", 15: "test"}
    COUNTS: ClassVar = {
        "BMP2_9563": (233, 195),
        "BMP2_9566": (232, 196),
        "BMP2_C21": (233, 196),
        "T72_132": (232, 196),
        "T72_812": (231, 195),
        "T72_S7": (228, 191),
    }

    def _label(self, depression: int, vehicle: str) -> str:
        return vehicle.replace("/SN", "")

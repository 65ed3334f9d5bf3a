"""MSTAR (DARPA and AFRL), from the layout of its public discs or from `train/` and `test/` class folders."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np

from data_builder.builder import SPLITS, ChipBuilder, ChipFile
from data_builder.chips import DataError
from data_builder.folders import split_named
from data_builder.formats import read_grey
from data_builder.formats.phoenix import read_phoenix
from data_builder.paths import files_under

# Each vehicle, as TYPE or TYPE/SERIAL, and its chips at each depression (in scene 1).
CHIPS = {
    "2S1": {15: 274, 17: 299, 30: 288, 45: 303},
    "BMP2/9563": {15: 195, 17: 233},
    "BMP2/9566": {15: 196, 17: 232},
    "BMP2/C21": {15: 196, 17: 233},
    "BRDM_2": {15: 274, 17: 298, 30: 287, 45: 303},
    "BTR70/C71": {15: 196, 17: 233},
    "BTR_60": {15: 195, 17: 256},
    "D7": {15: 274, 17: 299},
    "T62": {15: 273, 17: 299},
    "T72/132": {15: 196, 17: 232},
    "T72/812": {15: 195, 17: 231},
    "T72/S7": {15: 191, 17: 228},
    "T72/A04": {15: 274, 17: 299},
    "T72/A05": {15: 274, 17: 299},
    "T72/A07": {15: 274, 17: 299},
    "T72/A10": {15: 271, 17: 296},
    "T72/A32": {15: 274, 17: 298},
    "T72/A62": {15: 274, 17: 299},
    "T72/A63": {15: 274, 17: 299},
    "T72/A64": {15: 274, 17: 299, 30: 288, 45: 303},
    "ZIL131": {15: 274, 17: 299},
    "ZSU_23_4": {15: 274, 17: 299, 30: 288, 45: 303},
}
Side = Mapping[int, Iterable[str]]  # depressions, and the vehicles taken at each

_TEN = ("2S1", "BMP2/9563", "BRDM_2", "BTR70/C71", "BTR_60", "D7", "T62", "T72/132", "ZIL131", "ZSU_23_4")
_OTHER_SERIALS = ("BMP2/9566", "BMP2/C21", "T72/812", "T72/S7")
_STEEP = ("2S1", "BRDM_2", "T72/A64", "ZSU_23_4")  # T72/132 was not imaged steeply, so A64 stands in for it
# The folders after `<depression>_DEG/`: a vehicle and its serial, or a collection, scene 1 and a vehicle.
_FOLDER = re.compile(r"/(\d+)_DEG/(?:COL\d/SCENE1/)?([^/]+|[^/]+/SN_[^/]+)$")
_RAW = re.compile(r"\.\d{3}")
_IMAGES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")


def _letters(name: str) -> str:
    return re.sub(r"SN|[\W_]", "", name.upper())


class _Mstar(ChipBuilder):
    TRAIN: ClassVar[Side]
    TEST: ClassVar[Side]
    BY_SERIAL = False  # whether chips' names, and so results, tell a class's serials apart

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        counts = {label: [0, 0] for label in sorted({cls._label(vehicle) for *_, vehicle in cls._parts()})}
        for split, depression, vehicle in cls._parts():
            counts[cls._label(vehicle)][SPLITS.index(split)] += CHIPS[vehicle][depression]
        cls.COUNTS = {label: (train, test) for label, (train, test) in counts.items()}

    @classmethod
    def _parts(cls) -> list[tuple[str, int, str]]:
        """The split, depression and vehicle of each folder that it takes from the discs."""
        sides = zip(SPLITS, (cls.TRAIN, cls.TEST), strict=True)
        return [(split, angle, name) for split, side in sides for angle in side for name in side[angle]]

    @classmethod
    def _label(cls, vehicle: str) -> str:
        return vehicle.partition("/")[0]

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        if source_dir is None:
            raise DataError(f"{self.name} needs the folder that holds your MSTAR discs")
        files = files_under(source_dir)
        placed = [path for path in files if _RAW.fullmatch(path.suffix) or path.suffix.lower() in _IMAGES]
        folders = {path.parent for path in placed}
        meant = {folder: self._on_disc(folder) for folder in folders}
        if not any(meant.values()):
            meant = {folder: self._in_split(folder.relative_to(source_dir.absolute())) for folder in folders}
        chips: dict[tuple[Path, str], ChipFile] = {}
        for path in placed:
            chip = (path.parent, path.name.split(".")[0].upper())
            is_better = _RAW.fullmatch(path.suffix) or chip not in chips  # discs hold a JPEG of each raw chip
            if (file := meant[path.parent]) and is_better:
                chips[chip] = file._replace(path=path)
        return self._checked(list(chips.values()), source_dir, files)

    def _on_disc(self, folder: Path) -> ChipFile | None:
        """What a disc's folder says of its chips, if they belong."""
        if not (found := _FOLDER.search(folder.as_posix().upper())):
            return None
        name = found[2].replace("SN_", "")
        for split, depression, vehicle in self._parts():
            if depression != int(found[1]):
                continue
            if name in (vehicle, vehicle.rpartition("/")[2]):  # variants' folders have the serial alone
                return self._file(folder, split, vehicle, depression)
            if name == self._label(vehicle):
                return self._file(folder, split, name, depression)
        return None

    def _in_split(self, folder: Path) -> ChipFile | None:
        """The same for `train/CLASS/` or `test/CLASS/`, spelt like `BTR_60`, `btr60` or `T72/SN_132`."""
        splits = [split_named(name) for name in folder.parts]
        for split, depression, vehicle in self._parts():
            if split in splits:
                below = _letters("".join(folder.parts[splits.index(split) + 1 :]))
                known = len(self.TEST if split == "test" else self.TRAIN) == 1
                for name in (vehicle, self._label(vehicle)):
                    if below == _letters(name):
                        return self._file(folder, split, name, depression if known else math.nan)
        return None

    def _file(self, folder: Path, split: str, vehicle: str, depression: float) -> ChipFile:
        serial = vehicle.partition("/")[2] if self.BY_SERIAL else ""
        return ChipFile(folder, split, self._label(vehicle), elevation=depression, serial=serial)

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

    TRAIN: ClassVar = {17: _TEN}
    TEST: ClassVar = {15: _TEN}


class MstarSocFull(_Mstar):
    """The same ten classes, with all three serials of BMP2 and of T72 on both sides."""

    TRAIN: ClassVar = {17: _TEN + _OTHER_SERIALS}
    TEST: ClassVar = {15: _TEN + _OTHER_SERIALS}
    BY_SERIAL = True


class MstarConfiguration(_Mstar):
    """Four vehicles at 17°, tested on five T72s of other configurations at 15° and 17°."""

    TRAIN: ClassVar = {17: ("BMP2/9563", "BRDM_2", "BTR70/C71", "T72/132")}
    TEST: ClassVar = dict.fromkeys((15, 17), ("T72/S7", "T72/A32", "T72/A62", "T72/A63", "T72/A64"))
    BY_SERIAL = True


class MstarVersion(_Mstar):
    """The same four, tested on two BMP2s and five T72s of other versions at 15° and 17°."""

    TRAIN: ClassVar = MstarConfiguration.TRAIN
    TEST: ClassVar = dict.fromkeys(
        (15, 17), ("BMP2/9566", "BMP2/C21", "T72/812", "T72/A04", "T72/A05", "T72/A07", "T72/A10")
    )
    BY_SERIAL = True


class MstarDepression(_Mstar):
    """MSTAR across a large change of depression: four vehicles, trained at 17° and tested at 30°."""

    TRAIN: ClassVar = {17: ("2S1", "BRDM_2", "T72/132", "ZSU_23_4")}
    TEST: ClassVar = {30: _STEEP}


class MstarDepression45(_Mstar):
    """The same four classes, tested at 45°."""

    TRAIN: ClassVar = MstarDepression.TRAIN
    TEST: ClassVar = {45: _STEEP}


class MstarSocDepression(_Mstar):
    """All ten vehicles at 17°, tested on the four classes that were imaged at 30°."""

    TRAIN: ClassVar = {17: _TEN}
    TEST: ClassVar = {30: _STEEP}


class MstarSerials(_Mstar):
    """MSTAR's look-alikes: three BMP2 and three T72 as six classes, trained at 17° and tested at 15°."""

    TRAIN: ClassVar = {17: ("BMP2/9563", "T72/132", *_OTHER_SERIALS)}
    TEST: ClassVar = {15: TRAIN[17]}

    @classmethod
    def _label(cls, vehicle: str) -> str:
        return vehicle.replace("/", "_")

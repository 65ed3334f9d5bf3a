"""What the TFDS builders share: features, count checks, a cache keyed by content, and reading back."""

import hashlib
import math
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from data_builder.cache import cache_dir
from data_builder.chips import Chips, DataError, centre_crop
from data_builder.copies import Signature
from data_builder.paths import found_instead
from data_builder.reading import Reading
from data_builder.selection import chosen_classes, further_chips
from data_builder.views import SIDE, View

SPLITS = ("train", "test")
STORED_SIZE = 128  # the smallest chip of SAMPLE and MSTAR, so that size cannot betray the class


class ChipFile(NamedTuple):
    """One chip's file, and what its path says about it."""

    path: Path
    split: str
    label: str
    azimuth: float = math.nan
    elevation: float = math.nan
    serial: str = ""  # of its vehicle, where the data set tells a class's apart


class ChipBuilder(tfds.core.GeneratorBasedBuilder):
    """A data set of chips, stored as ArrayRecord so that it needs no TensorFlow."""

    VERSION = tfds.core.Version("1.0.0")
    COUNTS: ClassVar[Mapping[str, tuple[int, int]]]  # each class, in label order, to (train, test)
    SIMULATED = False
    LOGARITHMIC = False
    SCALE = "amplitude"  # of its files, and so of chips that are added to its pool

    def __init__(
        self,
        *,
        source_dir: str | os.PathLike[str] | None = None,
        classes: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self.counts = {label: self.COUNTS[label] for label in chosen_classes(classes, list(self.COUNTS))}
        self.sources = self._find(None if source_dir is None else Path(source_dir).expanduser())
        built = Path(kwargs.pop("data_dir", None) or cache_dir() / "datasets")
        self.root = built / _fingerprint(self.sources, list(self.counts))
        super().__init__(data_dir=self.root, **{"file_format": "array_record"} | kwargs)

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        """Every file the data set is built from."""
        raise NotImplementedError

    def _read(self, source: ChipFile) -> tuple[np.ndarray, float]:
        """One file's pixels, on the square-root scale, and its azimuth."""
        raise NotImplementedError

    def _checked(self, sources: Sequence[ChipFile], where: Path, files: Sequence[Path]) -> list[ChipFile]:
        """The sources of the chosen classes, if each class is complete."""
        found = Counter((source.label, source.split) for source in sources)
        if not found:
            raise DataError(
                f"{where} holds no chip of {self.name}: {found_instead(files)}. docs/data.md gives the layout"
            )
        wrong = [
            f"{label} {split} has {found[label, split]} of {expected}"
            for label, counts in self.counts.items()
            for split, expected in zip(SPLITS, counts, strict=True)
            if found[label, split] != expected
        ]
        if wrong:
            whole = [label for label, counts in self.counts.items() if _counts_of(label, found) == counts]
            advice = f". For the complete classes alone, give --classes={','.join(whole)}" * (len(whole) > 1)
            raise DataError(f"{where} is not one complete copy of {self.name}: {'; '.join(wrong)}{advice}")
        return [source for source in sources if source.label in self.counts]

    def _info(self) -> tfds.core.DatasetInfo:
        shape = (STORED_SIZE, STORED_SIZE)
        features = {
            "pixels": tfds.features.Tensor(shape=shape, dtype=np.float32, encoding="bytes"),
            "label": tfds.features.ClassLabel(names=list(self.counts)),
            "name": tfds.features.Text(),
            "azimuth": tfds.features.Scalar(dtype=np.float32),
            "elevation": tfds.features.Scalar(dtype=np.float32),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("pixels", "label"),
            metadata=tfds.core.MetadataDict(simulated=self.SIMULATED),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {split: self._generate_examples(split) for split in SPLITS}

    def _generate_examples(self, split: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for source in self.sources:
            if source.split == split:
                pixels, azimuth = self._read(source)
                try:
                    pixels = centre_crop(pixels, STORED_SIZE)
                except DataError as error:
                    raise DataError(f"{source.path}: {error}") from error
                file = Path(source.serial, source.path.name).as_posix()
                yield example(source.label, file, pixels, azimuth, source.elevation)

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Build the data set, one process at a time, without asking TFDS's servers for a copy."""
        kwargs.setdefault("download_config", tfds.download.DownloadConfig(try_download_gcs=False))
        Path(self.data_dir_root).mkdir(parents=True, exist_ok=True)
        with FileLock(Path(self.data_dir_root, f"{self.name}.lock")):
            super().download_and_prepare(**kwargs)

    def load(self, size: int) -> tuple[Chips, Chips]:
        """Build if need be, and read both splits."""
        tfds.disable_progress_bar()
        with redirect_stdout(StringIO()):  # TFDS announces a download even where there is none
            self.download_and_prepare()
        train, test = read_built(Path(self.data_dir), size)
        return replace(train, logarithmic=self.LOGARITHMIC), replace(test, logarithmic=self.LOGARITHMIC)

    @classmethod
    def loaded(
        cls, source_dir: str | os.PathLike[str] | None, size: int, classes: Sequence[str] | None = None
    ) -> tuple[Chips, Chips]:
        """Both splits. A build in the cache that is damaged is made again."""
        builder = cls.__new__(cls)
        try:
            builder.__init__(source_dir=source_dir, classes=classes)  # type: ignore[misc]
            return builder.load(size)
        except DataError:
            raise
        except Exception:  # TFDS raises errors of many kinds, from its constructor on
            shutil.rmtree(builder.root / cls.name, ignore_errors=True)
            return cls(source_dir=source_dir, classes=classes).load(size)

    @classmethod
    def further(
        cls,
        source_dir: str | os.PathLike[str] | None,
        size: int,
        classes: Sequence[str] | None,
        folder: Path,
        options: Mapping[str, Any],
    ) -> tuple[list[str], np.ndarray]:
        """The names and pixels of a folder's chips that are not the data set's, read like its own."""
        own = [chip for side in cls.loaded(source_dir, STORED_SIZE, classes) for chip in side.pixels]
        reading = Reading(**{"scale": cls.SCALE, "window": SIDE, **options})
        entries = further_chips(folder, reading, Signature.stack([Signature.of(chip) for chip in own]))
        pixels = reading.pixels([entry.path for entry in entries], View(gain=True), size / SIDE)
        return [entry.name for entry in entries], pixels


def _counts_of(label: str, found: Mapping[tuple[str, str], int]) -> tuple[int, ...]:
    return tuple(found[label, split] for split in SPLITS)


def example(label: str, file: str, pixels: np.ndarray, azimuth: float, elevation: float) -> tuple[str, Any]:
    """A TFDS key and example."""
    name = f"{label}/{file}"
    fields = {"label": label, "name": name, "azimuth": azimuth, "elevation": elevation}
    return name, fields | {"pixels": pixels.astype(np.float32)}


def read_built(directory: Path, size: int) -> tuple[Chips, Chips]:
    """The training and test chips of a built data set, cropped to size×size."""
    builder = tfds.builder_from_directory(directory)

    def read(split: str) -> Chips:
        records = builder.as_data_source(split)
        rows = [row | {"pixels": centre_crop(row["pixels"], size).copy()} for row in records]
        rows.sort(key=lambda row: (row["label"], row["name"]))
        names = [row["name"].decode() for row in rows]
        vehicles = [name.rpartition("/")[0] for name in names]
        return Chips(
            pixels=np.stack([row["pixels"] for row in rows]),
            labels=np.array([row["label"] for row in rows]),
            names=np.array(names),
            serials=np.array([vehicle if "/" in vehicle else "" for vehicle in vehicles]),
            azimuth=np.array([row["azimuth"] for row in rows], np.float32),
            elevation=np.array([row["elevation"] for row in rows], np.float32),
            classes=tuple(builder.info.features["label"].names),
            simulated=builder.info.metadata["simulated"],
        )

    return read("train"), read("test")


def _fingerprint(sources: Sequence[ChipFile], classes: Sequence[str]) -> str:
    """A hash of everything a build reads. Sizes and dates would miss an edit that preserves them."""
    digest = hashlib.sha256(repr(classes).encode())
    for source in sources:
        digest.update(repr((source.path.name, *source[1:])).encode())
        try:
            digest.update(hashlib.sha256(source.path.read_bytes()).digest())
        except OSError as error:
            raise DataError(f"{source.path} cannot be read: {error.strerror}") from error
    return digest.hexdigest()[:24]

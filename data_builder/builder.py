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
from data_builder.paths import found_instead

SPLITS = ("train", "test")
STORED_SIZE = 128  # the smallest chip of SAMPLE and MSTAR, so that size cannot betray the class


class ChipFile(NamedTuple):
    """One chip's file, and what its path says about it."""

    path: Path
    split: str
    label: str
    azimuth: float = math.nan
    elevation: float = math.nan


class ChipBuilder(tfds.core.GeneratorBasedBuilder):
    """A data set of chips, stored as ArrayRecord so that it needs no TensorFlow."""

    VERSION = tfds.core.Version("1.0.0")
    COUNTS: ClassVar[Mapping[str, tuple[int, int]]]  # each class, in label order, to (train, test)
    SIMULATED = False
    LOGARITHMIC = False

    def __init__(self, *, source_dir: str | os.PathLike[str] | None = None, **kwargs: Any) -> None:
        self.sources = self._find(None if source_dir is None else Path(source_dir).expanduser())
        self.root = Path(kwargs.pop("data_dir", None) or cache_dir() / "datasets") / _fingerprint(
            self.sources
        )
        super().__init__(data_dir=self.root, **{"file_format": "array_record"} | kwargs)

    def _find(self, source_dir: Path | None) -> list[ChipFile]:
        """Every file the data set is built from."""
        raise NotImplementedError

    def _read(self, source: ChipFile) -> tuple[np.ndarray, float]:
        """One file's pixels, on the square-root scale, and its azimuth."""
        raise NotImplementedError

    def _check_counts(self, sources: Sequence[ChipFile], where: Path, files: Sequence[Path]) -> None:
        found = Counter((source.label, source.split) for source in sources)
        if not found:
            raise DataError(
                f"{where} holds no chip of {self.name}: {found_instead(files)}. docs/data.md gives the layout"
            )
        wrong = [
            f"{label} {split} has {found[label, split]} of {expected}"
            for label, counts in self.COUNTS.items()
            for split, expected in zip(SPLITS, counts, strict=True)
            if found[label, split] != expected
        ]
        if wrong:
            raise DataError(f"{where} is not one complete copy of {self.name}: {'; '.join(wrong)}")

    def _info(self) -> tfds.core.DatasetInfo:
        shape = (STORED_SIZE, STORED_SIZE)
        features = {
            "pixels": tfds.features.Tensor(shape=shape, dtype=np.float32, encoding="bytes"),
            "label": tfds.features.ClassLabel(names=list(self.COUNTS)),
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
                yield example(source.label, source.path.name, pixels, azimuth, source.elevation)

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
    def loaded(cls, source_dir: str | os.PathLike[str] | None, size: int) -> tuple[Chips, Chips]:
        """Both splits. A build in the cache that is damaged is made again."""
        builder = cls.__new__(cls)
        try:
            builder.__init__(source_dir=source_dir)  # type: ignore[misc]
            return builder.load(size)
        except DataError:
            raise
        except Exception:  # TFDS raises errors of many kinds, from its constructor on
            shutil.rmtree(builder.root / cls.name, ignore_errors=True)
            return cls(source_dir=source_dir).load(size)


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
        return Chips(
            pixels=np.stack([row["pixels"] for row in rows]),
            labels=np.array([row["label"] for row in rows]),
            names=np.array([row["name"].decode() for row in rows]),
            azimuth=np.array([row["azimuth"] for row in rows], np.float32),
            elevation=np.array([row["elevation"] for row in rows], np.float32),
            classes=tuple(builder.info.features["label"].names),
            simulated=builder.info.metadata["simulated"],
        )

    return read("train"), read("test")


def _fingerprint(sources: Sequence[ChipFile]) -> str:
    """A hash of everything a build reads. Sizes and dates would miss an edit that preserves them."""
    digest = hashlib.sha256()
    for source in sources:
        digest.update(repr((source.path.name, *source[1:])).encode())
        try:
            digest.update(hashlib.sha256(source.path.read_bytes()).digest())
        except OSError as error:
            raise DataError(f"{source.path} cannot be read: {error.strerror}") from error
    return digest.hexdigest()[:24]

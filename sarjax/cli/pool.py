"""Reading the chips that `suggest` and `fit` learn from, so that both find the same pool."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_builder.cache import cache_dir
from data_builder.chips import DataError
from data_builder.folder import Reading, Surveyed, distinct
from data_builder.paths import index_classes


class Pool(NamedTuple):
    """One row for each distinct image."""

    paths: list[Path]
    surveyed: list[Surveyed]
    labels: np.ndarray  # −1 where there is none
    classes: tuple[str, ...]
    reading: Reading
    pixels: np.ndarray


def links_cache() -> Path:
    return cache_dir() / "links"


def read_pool(paths: Sequence[Path], names: dict[Path, str], arguments: Namespace) -> Pool:
    """`names` holds the label of each file that has one."""
    names = {path: name for path, name in names.items() if name}
    classes, numbers = index_classes(list(names.values()))
    number = dict(zip(names, numbers, strict=True))
    labels, reading = (
        [number.get(path, -1) for path in paths],
        Reading(arguments.scale, arguments.band, arguments.window),
    )
    print(f"Reading {len(paths)} files", file=sys.stderr)
    surveyed = reading.survey(paths)
    rows = distinct(paths, surveyed, labels)
    paths, surveyed, labels = [paths[i] for i in rows], [surveyed[i] for i in rows], [labels[i] for i in rows]
    if lost := sorted(set(numbers) - set(labels)):
        raise DataError(f"class {classes[lost[0]]} has only chips that also have another label")
    reading = reading.fitted(surveyed)
    about = f"{len(paths)} distinct chips, {sum(label >= 0 for label in labels)} of them labelled"
    print(f"{about}; keeping the central {reading.window} pixels of each", file=sys.stderr)
    return Pool(paths, surveyed, np.array(labels), classes, reading, reading.pixels(paths))

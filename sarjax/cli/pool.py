"""Reading the chips that `suggest` and `fit` learn from, so that both find the same pool."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from data_builder.cache import cache_dir
from data_builder.paths import index_classes
from data_builder.pool import Pool
from data_builder.reading import Reading


def links_cache() -> Path:
    return cache_dir() / "links"


def read_pool(paths: Sequence[Path], names: dict[Path, str], arguments: Namespace) -> Pool:
    """`names` holds the label of each file that has one."""
    names = {path: name for path, name in names.items() if name}
    classes, numbers = index_classes(list(names.values()))
    number = dict(zip(names, numbers, strict=True))
    reading = Reading(arguments.scale, arguments.band, arguments.window)
    print(f"Reading {len(paths)} files", file=sys.stderr)
    pool = Pool.read(paths, [number.get(path, -1) for path in paths], classes, reading)
    about = f"{len(pool.rows)} distinct chips, {(pool.labels >= 0).sum()} of them labelled"
    print(f"{about}; keeping the central {pool.reading.window} pixels of each", file=sys.stderr)
    return pool

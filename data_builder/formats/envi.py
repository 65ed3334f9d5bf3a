"""ENVI's raw pixels with their `.hdr` file, as SNAP and PolSARpro export them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from data_builder.formats import gdal
from data_builder.formats.raster import Contents, Layout, Raster
from data_builder.paths import envi_header


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    yield Contents(1, lambda _: _read(path))


def _read(path: Path) -> Raster:
    if not (header := envi_header(path)):
        raise ValueError(f"ENVI needs {path.stem}.hdr beside it")
    with gdal.opened(path, "ENVI", header=header) as dataset:
        raster = gdal.read_raster(dataset)
        stored = dataset.read().nbytes + int(dataset.tags(ns="ENVI").get("header_offset", 0))
    if path.stat().st_size < stored:  # GDAL would fill the rest with zeros
        raise ValueError(f"it is cut short: {header.name} describes {stored} bytes")
    return raster

"""NITF, and so every version of SICD."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.formats import gdal
from data_builder.formats.raster import Contents, Layout, Raster

LEVELS = 256  # of amplitude and of phase, in SICD's AMP8I_PHS8I pixels


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    yield Contents(1, lambda _: _read(path))


def _read(path: Path) -> Raster:
    with gdal.opened(path, "NITF") as dataset:
        raster = gdal.read_raster(dataset)
        kinds = [dataset.tags(band).get("NITF_ISUBCAT", "") for band in dataset.indexes]
        if kinds != ["M", "P"]:
            return raster._replace(band_names=kinds)
        magnitude, phase = raster.values.transpose(2, 0, 1)
        if magnitude.dtype == np.uint8:
            magnitude = _amplitude_table(dataset)[magnitude]
            phase = 2 * np.pi * phase / LEVELS
    return Raster((magnitude * np.exp(1j * phase))[..., None])


def _amplitude_table(dataset: Any) -> np.ndarray:
    """The amplitude of each level: from the SICD's XML if that has a table, and otherwise the level."""
    from base64 import b64decode
    from xml.etree import ElementTree

    table = np.arange(LEVELS, dtype=np.float32)
    segments = dataset.tags(ns="xml:DES").get("xml:DES", "<none/>")
    for field in ElementTree.fromstring(segments).iterfind(".//field[@name='DESDATA']"):
        xml = field if len(field) else ElementTree.fromstring(b64decode(field.get("value", "")))
        for entry in xml.iterfind(".//{*}AmpTable/{*}Amplitude"):
            table[int(entry.attrib["index"])] = float(entry.text or "nan")
    return table

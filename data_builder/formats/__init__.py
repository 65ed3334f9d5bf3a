"""One reader for each file format. Each has `open_chips(path, layout)`, a context that gives `Contents`."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.chips import DataError
from data_builder.formats.raster import Contents, Layout
from data_builder.paths import ENVI, stack_and_index
from data_builder.scales import to_linear

# A file's first bytes choose its reader, whatever its name says. Readers are imported on use.
READERS = {
    (b"\x89PNG", b"\xff\xd8\xff", b"BM"): "image",
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "tiff",
    (b"\x93NUMPY",): "npy",
    (b"PK\3\4",): "npz",
    (b"\x89HDF", b"MATLAB 7.3"): "hdf5",
    (b"MATLAB",): "matlab",
    (b"[Phoenix",): "phoenix",
    (b"NITF", b"NSIF"): "nitf",
}
NAMES = "PNG, JPEG, BMP, TIFF, ENVI, NITF, Phoenix, NumPy, MATLAB or HDF5"


def open_chips(path: Path, layout: Layout) -> AbstractContextManager[Contents]:
    return _module(_reader(path)).open_chips(path, layout)


@cache
def _module(reader: str) -> Any:
    return import_module(f"data_builder.formats.{reader}")


def _reader(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        start = file.read(32)
    if not start:
        raise ValueError("it is empty")
    suffix = path.suffix.lower()
    if suffix in ENVI:  # its first pixels could spell anything
        return "envi"
    for marks, reader in READERS.items():
        if start.lstrip().startswith(marks):
            return reader
    if suffix == ".mat":  # version 4 has no mark
        return "matlab"
    raise ValueError(f"it is not {NAMES}")


def unreadable(name: object, error: Exception) -> DataError:
    """A new error, because the first one's traceback holds the pixels."""
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    return DataError(f"{name} cannot be read as a chip: {cause}")


def read_values(name: Path) -> np.ndarray:
    """A chip's (H, W, bands) values, as its file holds them."""
    file, index = stack_and_index(name)
    try:
        with open_chips(file, Layout()) as contents:
            return contents.read(index or 0).values
    except Exception as error:  # on a damaged file, decoders raise errors of every kind
        raise unreadable(name, error) from error


def read_grey(path: Path) -> np.ndarray:
    """The (H, W) float32 values of a named data set's grey image, with nothing repaired."""
    return np.abs(to_linear(read_values(path)[..., 0], "amplitude"))

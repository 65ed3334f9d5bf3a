"""One reader for each file format, and the one scale that they all reach."""

from importlib import import_module
from pathlib import Path

import numpy as np

from data_builder.chips import DataError
from data_builder.formats.raster import Raster, to_amplitude

# A file's first bytes choose its reader, whatever its name says. Readers are imported on use.
READERS = {
    (b"\x89PNG", b"\xff\xd8\xff", b"BM"): "image",
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "tiff",
    (b"\x93NUMPY",): "npy",
    (b"MATLAB",): "matlab",
    (b"[Phoenix",): "phoenix",
    (b"NITF", b"NSIF"): "sicd",
}


def read_amplitude(path: Path, scale: str = "amplitude", band: int | None = None) -> np.ndarray:
    """A chip's (H, W) float32 amplitude, with NaN for no data. `scale` applies where the file is silent."""
    try:
        raster = _read(path)
        return to_amplitude(raster.values, raster.scale or scale, band)
    except Exception as error:  # on a damaged file, decoders raise errors of every kind
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise DataError(f"{path} cannot be read as a chip: {cause}") from error


def _read(path: Path) -> Raster:
    with path.open("rb") as file:
        start = file.read(32).lstrip()
    for marks, reader in READERS.items():
        if start.startswith(marks):
            return import_module(f"data_builder.formats.{reader}").read(path)
    raise ValueError(
        "it is not PNG, JPEG, BMP, TIFF, .npy, .mat, Phoenix or SICD" if start else "it is empty"
    )

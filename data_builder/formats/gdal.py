"""GDAL, through rasterio, held to one driver and to a chip's own files."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import rasterio
from rasterio.abc import FileContainer
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from data_builder.formats.raster import Raster, check_size, without_alpha

_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
logging.getLogger("rasterio._env").setLevel(logging.ERROR)  # GDAL remarks on each of MATLAB's TIFFs, twice


class _OwnFiles(FileContainer):
    """A file system that holds a chip and its sidecars, and nothing else."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = {file.name: file for file in files}

    def _file(self, path: str) -> Path:
        if not self.isfile(path):
            raise FileNotFoundError(path)
        return self._files[Path(path).name]

    def open(self, path: str, mode: str = "rb", **options: Any) -> IO[bytes]:
        return self._file(path).open("rb")

    def isfile(self, path: str) -> bool:
        return Path(path).name in self._files

    def isdir(self, path: str) -> bool:
        return False

    def ls(self, path: str) -> list[str]:
        return list(self._files)

    def mtime(self, path: str) -> int:
        return 0

    def size(self, path: str) -> int:
        return self._file(path).stat().st_size

    def rm(self, path: str) -> None:
        raise PermissionError(path)


def _sidecars(path: Path) -> list[Path]:
    found = [sidecar for end in (".aux.xml", ".msk") if (sidecar := Path(f"{path}{end}")).is_file()]
    for mask in (sidecar for sidecar in found if sidecar.suffix == ".msk"):
        with mask.open("rb") as file:  # GDAL opens a mask with any driver, and some follow references
            if file.read(4) not in _TIFF_MARKS:
                raise ValueError(f"its mask, {mask.name}, is not a TIFF")
    return found


@contextmanager
def opened(path: Path, driver: str, prefix: str = "", header: Path | None = None) -> Iterator[Any]:
    """A rasterio data set. `prefix` is GDAL's way to name a part of a file."""
    sidecars = [] if prefix else _sidecars(path) + ([header] if header else [])
    options = {} if sidecars else {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
    # `rasterio.open` takes half as long again as the reader that it makes.
    opening = (
        partial(rasterio.open, opener=_OwnFiles([path, *sidecars])) if sidecars else rasterio.DatasetReader
    )
    try:
        with rasterio.Env(**options):
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = opening(f"{prefix}{path.absolute()}", driver=driver)
            with dataset:
                yield dataset
    except RasterioError as error:
        raise ValueError(str(error.__cause__ or error)) from error


def read_raster(dataset: Any) -> Raster:
    """The bands of an open data set, with its masks, palette, scale and offset applied."""
    check_size(dataset.height, dataset.width, dataset.count)
    values = dataset.read().transpose(1, 2, 0)
    flags = {flag for band in dataset.mask_flag_enums for flag in band}
    kinds = dataset.colorinterp
    ignored = ""

    missing = None
    if flags != {MaskFlags.all_valid} and MaskFlags.alpha not in flags:
        missing = (dataset.read_masks() == 0).any(0)
        ignored = _once_ignored(dataset, flags) if missing.any() else ""
    if kinds[0] == ColorInterp.palette:  # which is how GDAL shows an image whose zero is white, too
        palette = dataset.colormap(1)
        if dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
            values = ~values
        else:
            values = np.array([palette[index][:3] for index in sorted(palette)], np.uint8)[values[..., 0]]
    # An alpha band that is not just on or off is a band of data, wrongly marked.
    elif kinds[-1] == ColorInterp.alpha and np.isin(values[..., -1], (0, values[..., -1].max())).all():
        values = without_alpha(values)
    if missing is not None:
        values = np.ma.masked_array(values, np.broadcast_to(missing[..., None], values.shape))

    scales = dataset.scales
    offsets = dataset.offsets
    if set(scales) != {1} or any(offsets):
        bands = values.shape[2]
        values = values * np.resize(np.float32(scales), bands) + np.resize(np.float32(offsets), bands)
        ignored = "scale and offset"
    return Raster(values, band_names=[name or "" for name in dataset.descriptions], once_ignored=ignored)


def _once_ignored(dataset: Any, flags: set[MaskFlags]) -> str:
    if MaskFlags.nodata not in flags:
        return "mask band"
    large = dataset.dtypes[0].startswith("float") and abs(dataset.nodata) >= np.iinfo(np.uint16).max
    return "no-data value" if large or dataset.colorinterp[0] == ColorInterp.palette else ""

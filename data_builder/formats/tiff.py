"""TIFF and GeoTIFF, of any depth and any number of bands."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from data_builder.formats.raster import Raster, check_size, without_alpha


def read(path: Path) -> Raster:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        check_size(series.shape)
        page: Any = series.keyframe
        values = series.asarray()
        if "S" in series.axes:
            values = np.moveaxis(values, series.axes.index("S"), -1)
        if page.photometric == PHOTOMETRIC.PALETTE:
            values = page.colormap.T[values]
        elif page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u":
            values = ~values
        alpha = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA} & set(page.extrasamples)
        if alpha and np.isin(values[..., -1], (0, values[..., -1].max())).all():  # else a mislabelled band
            values = without_alpha(values)
        if "GDAL_NODATA" in page.tags:
            values = np.ma.masked_equal(values, page.nodata)
    return Raster(values)

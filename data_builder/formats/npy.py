"""NumPy's own format."""

from pathlib import Path

import numpy as np

from data_builder.formats.raster import Raster


def read(path: Path) -> Raster:
    return Raster(np.load(path, mmap_mode="r"))  # mapped, so that a scene is refused unread

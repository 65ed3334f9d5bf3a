"""NumPy's archives, compressed or not."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from data_builder.formats import arrays
from data_builder.formats.npy import StoredArray
from data_builder.formats.raster import Contents, Layout


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    with zipfile.ZipFile(path) as archive, ExitStack() as stack:
        stored = {
            name.removesuffix(".npy"): StoredArray(stack.enter_context(archive.open(name)))
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        numeric = {
            name: (array.shape, array.dtype) for name, array in stored.items() if array.dtype.kind in "uifc"
        }
        names = arrays.choose_arrays(numeric, layout)
        shape, dtype = numeric[names[0]]
        axes = arrays.checked_axes(shape, len(names), layout)
        if archive.getinfo(f"{names[0]}.npy").file_size < math.prod(shape) * dtype.itemsize:
            raise ValueError(f"it is cut short, for an array of shape {shape}")
        yield arrays.contents([stored[name] for name in names], axes, names)

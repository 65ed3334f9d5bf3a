"""MATLAB files up to version 7. Version 7.3 is HDF5."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scipy.io import loadmat, whosmat

from data_builder.formats import arrays
from data_builder.formats.raster import Contents, Layout

MOST_VALUES = 2**28  # these versions are loaded whole


def is_numeric(matlab_class: str) -> bool:
    return matlab_class in ("double", "single") or matlab_class.startswith(("int", "uint"))


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    numeric = {name: (shape, kind) for name, shape, kind in whosmat(path) if is_numeric(kind)}
    names = arrays.choose_arrays(numeric, layout, matlab=True)
    shape = numeric[names[0]][0]
    axes = arrays.checked_axes(shape, len(names), layout, matlab=True)
    if len(names) * math.prod(shape) > MOST_VALUES:
        raise ValueError("it is too large to load whole; save it with -v7.3, which is read a chip at a time")
    loaded = loadmat(path, variable_names=names)
    # MATLAB stores doubles that are whole numbers as integers, which would be taken for a picture's levels.
    floats = [name for name in names if numeric[name][1] == "double" and loaded[name].dtype.kind in "ui"]
    loaded |= {name: loaded[name].astype(float) for name in floats}
    yield arrays.contents([loaded[name] for name in names], axes, names)

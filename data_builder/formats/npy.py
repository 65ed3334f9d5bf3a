"""NumPy's own format: one chip, or a stack."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from data_builder.formats import arrays
from data_builder.formats.raster import Contents, Layout

MOST_LOADED = 2**31  # bytes of a stack whose chips are not stored one after another


class StoredArray:
    """An array in an open `.npy` file, which is read one index of its first axis at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        self.shape, self._fortran, self.dtype = read_header(file)
        self._file = file
        self._start = file.tell()
        self._whole: np.ndarray | None = None

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        if isinstance(index[0], int) and not self._fortran:
            return self._read(index[0], self.shape[1:])
        if self._whole is None:
            if math.prod(self.shape) * self.dtype.itemsize > MOST_LOADED:
                raise ValueError("a stack of over 2 GB must have its chips on the first axis, in C order")
            self._whole = self._read(0, self.shape)
        return self._whole[index]

    def _read(self, position: int, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape) * self.dtype.itemsize
        self._file.seek(self._start + position * size)
        data = self._file.read(size)
        if len(data) < size:
            raise ValueError("it is cut short")
        return np.frombuffer(data, self.dtype).reshape(shape, order="F" if self._fortran else "C")


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    with path.open("rb") as file:
        array = StoredArray(file)
        if array.dtype.hasobject:
            raise ValueError("it holds Python objects, not numbers")
        axes = arrays.checked_axes(array.shape, 1, layout)
        if path.stat().st_size < math.prod(array.shape) * array.dtype.itemsize:
            raise ValueError(f"it is cut short, for an array of shape {array.shape}")
        yield arrays.contents([array], axes)

"""HDF5, and so MATLAB's version 7.3."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from data_builder.formats import arrays
from data_builder.formats.matlab import is_numeric
from data_builder.formats.raster import Contents, Layout

CHUNK_CACHE = 2**27  # bytes, so that a compressed block of many chips is unpacked once
MOST_CHIPS = 10**7  # a header can claim any number without storing them


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    with path.open("rb") as file:
        matlab = file.read(6) == b"MATLAB"
    order = -1 if matlab else 1  # MATLAB writes its axes in reverse
    with h5py.File(path, "r", rdcc_nbytes=CHUNK_CACHE, locking=False) as file:
        found: dict[str, Any] = {}
        file.visititems(found.__setitem__)  # which follows no link to another file
        numeric = {
            name: (node.shape[::order], node.dtype) for name, node in found.items() if _is_numeric(node)
        }
        names = arrays.choose_arrays(numeric, layout, matlab)
        if any(found[name].is_virtual or found[name].external for name in names):
            raise ValueError("its pixels are in other files, which are never opened")
        axes = arrays.checked_axes(numeric[names[0]][0], len(names), layout, matlab)
        contents = arrays.contents([found[name] for name in names], axes[::order], names)
        if contents.chips > MOST_CHIPS:
            raise ValueError(f"it claims {contents.chips} chips, and a stack has at most {MOST_CHIPS}")
        yield contents


def _is_numeric(node: Any) -> bool:
    if not isinstance(node, h5py.Dataset) or not node.shape or node.name.startswith("/#"):
        return False
    if "MATLAB_class" in node.attrs:
        return is_numeric(bytes(node.attrs["MATLAB_class"]).decode())
    return node.dtype.kind in "uifc" or node.dtype.names in (("real", "imag"), ("r", "i"))

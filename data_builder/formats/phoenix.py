"""Raw MSTAR chips: a text header, then big-endian float32 magnitudes, then as many phases."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from data_builder.chips import DataError
from data_builder.formats.raster import LARGEST_SIDE, Contents, Layout, Raster, check_size

_HEADER = re.compile(rb"\s*\[PhoenixHeaderVer[^\]]*\](.*?)\[EndofPhoenixHeader\]", re.DOTALL)
_LONGEST = 8 * LARGEST_SIDE**2 + 2**16  # bytes: no chip is longer


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    amplitude, phase, _ = _parse(path)
    parts = np.dstack([np.cos(phase), np.sin(phase)])  # several times as fast as a complex exponential
    yield Contents(1, lambda _: Raster(amplitude[..., None] * parts.view(np.complex64)))


def read_phoenix(path: Path) -> tuple[np.ndarray, dict[str, str]]:
    """A chip's (H, W) float32 linear amplitude, and its header's fields."""
    try:
        amplitude, _, header = _parse(path)
    except (OSError, ValueError) as error:
        raise DataError(f"{path} cannot be read as a Phoenix chip: {error}") from error
    return amplitude, header


def _parse(path: Path) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    with path.open("rb") as file:
        data = file.read(_LONGEST)
    if not (match := _HEADER.match(data)):
        raise ValueError("it has no Phoenix header")
    pairs = (line.partition("=") for line in match[1].decode("latin-1").splitlines())
    header = {key.strip(): value.strip() for key, equals, value in pairs if equals}
    if missing := {"PhoenixHeaderLength", "NumberOfRows", "NumberOfColumns"} - set(header):
        raise ValueError(f"its header lacks {min(missing)!r}")
    native = int(header.get("native_header_length") or 0)
    start = int(header["PhoenixHeaderLength"]) + native
    rows = int(header["NumberOfRows"])
    columns = int(header["NumberOfColumns"])
    check_size(rows, columns)
    if len(data) < start + 8 * rows * columns:
        cause = "a full scene, not a chip" if native else "cut short"
        raise ValueError(f"it is {cause} ({len(data)} bytes for {rows}×{columns} complex pixels)")
    pixels = np.frombuffer(data, ">f4", 2 * rows * columns, start).reshape(2, rows, columns)
    amplitude, phase = pixels.astype(np.float32)
    if not (np.isfinite(pixels).all() and (amplitude >= 0).all()):
        raise ValueError("its pixels are negative or not finite")
    return amplitude, phase, header

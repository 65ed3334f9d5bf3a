"""What every reader gives, and the steps that several share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

LARGEST_SIDE = 1024
SMALLEST_SIDE = 4
MOST_BANDS = 32


class Raster(NamedTuple):
    """One chip, as its file holds it."""

    values: np.ndarray  # (H, W, bands), masked where there is no data
    scale: str | None = None  # if the format fixes it
    band_names: Sequence[str] = ()
    once_ignored: str = ""  # what, in this file, models of formats 1 and 2 were fitted without


class Contents(NamedTuple):
    """An open file's chips. Each is read only when it is asked for."""

    chips: int
    read: Callable[[int], Raster]


class Layout(NamedTuple):
    """What the user has said of where a file keeps its chips."""

    axes: str | None = None
    variable: Sequence[str] | None = None
    has_bands: bool = False  # as choosing among them implies


def check_size(height: int, width: int, bands: int = 1) -> None:
    """Readers call this on the header, before they load any pixel."""
    if max(height, width) > LARGEST_SIDE:
        raise ValueError(f"at {height}×{width} it is past {LARGEST_SIDE} pixels, so a scene and not a chip")
    if min(height, width) < SMALLEST_SIDE:
        raise ValueError(f"at {height}×{width} it is not an image of {SMALLEST_SIDE} pixels or more a side")
    if not 1 <= bands <= MOST_BANDS:
        raise ValueError(f"it has {bands} bands, and a chip has from 1 to {MOST_BANDS}")


def without_alpha(values: np.ndarray) -> np.ndarray:
    """(H, W, colours and alpha) to its colours, masked where they are transparent."""
    colours = values[..., :-1]
    return np.ma.masked_array(colours, np.broadcast_to(np.asarray(values[..., -1:]) == 0, colours.shape))


def upright(raster: Raster, orientation: int) -> Raster:
    """Apply the orientation tag of TIFF and EXIF, whose values 2 to 8 are the flips and quarter turns."""
    if orientation not in range(2, 9):
        return raster
    values = raster.values.swapaxes(0, 1) if orientation >= 5 else raster.values
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return raster._replace(values=values[::rows, ::columns], once_ignored="orientation")

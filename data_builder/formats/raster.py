"""From the numbers in a file, or in a user's array, to amplitude."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LARGEST_SIDE = 1024
SMALLEST_SIDE = 4
SCALES = ("amplitude", "intensity", "decibel", "root")  # root: the square root of the amplitude
PICTURE_DECIBELS = 60  # what the range of an unsigned integer is taken to span


class Raster(NamedTuple):
    values: np.ndarray  # (H, W), or with bands first or last; masked where there is no data
    scale: str | None = None  # if the format fixes it


def check_size(shape: Sequence[int]) -> None:
    """Readers call this on the header, before they load any pixel."""
    if max(shape, default=0) > LARGEST_SIDE:
        raise ValueError(f"at {_written(shape)} it is past {LARGEST_SIDE} pixels, so a scene and not a chip")


def _written(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def to_amplitude(values: np.ndarray, scale: str = "amplitude", band: int | None = None) -> np.ndarray:
    """(H, W) float32, up to a gain, with NaN for no data. Complex values need no `scale`."""
    if values.dtype.kind not in "uifc":
        raise ValueError(f"its values are {values.dtype}, not numbers")
    check_size(values.shape)
    values = _one_band(values.squeeze(), band)
    kind = values.dtype.kind
    missing = np.ma.getmask(values)
    x = np.asarray(values)
    with np.errstate(all="ignore"):
        x = (np.abs(x) if kind == "c" else x).astype(np.float32)
        if kind == "u":
            x /= np.iinfo(values.dtype).max
        if missing.any():
            x[missing] = np.nan
        x = _from_scale(x, "amplitude" if kind == "c" else scale, picture=kind == "u")
    if not (finite := np.isfinite(x)).all():
        if not finite.any():
            raise ValueError("every pixel is marked as no data")
        x[~finite] = np.nan
    return x


def _from_scale(x: np.ndarray, scale: str, picture: bool) -> np.ndarray:
    if scale == "decibel":
        return 10 ** ((x - 1) * PICTURE_DECIBELS / 20 if picture else x / 20)
    if not picture and ((x < 0) & np.isfinite(x)).any():
        raise ValueError(
            f"it has negative values, which {scale} cannot have; use --scale=decibel if that is its scale, "
            "or mark missing pixels as NaN"
        )
    return x if scale == "amplitude" else np.sqrt(x) if scale == "intensity" else np.square(x)


def _one_band(values: np.ndarray, band: int | None) -> np.ndarray:
    if values.ndim not in (2, 3) or sorted(values.shape)[-2] < SMALLEST_SIDE:
        raise ValueError(
            f"its shape is {values.shape}, not an image of {SMALLEST_SIDE} pixels or more a side"
        )
    if values.ndim == 2:
        return values
    bands = values if values.shape[0] < values.shape[2] else values.transpose(2, 0, 1)
    if band is not None:
        if not 1 <= band <= len(bands):
            raise ValueError(f"it has bands 1 to {len(bands)}, and no --band={band}")
        return bands[band - 1]
    data = np.asarray(bands)
    slack = 2 if data.dtype == np.uint8 else 0  # grey saved as a colour JPEG
    if not np.allclose(data[1:], data[:1], rtol=0, atol=slack, equal_nan=True):
        raise ValueError(f"its {len(bands)} bands differ; choose one with --band, counting from 1")
    return bands[0]


def without_alpha(values: np.ndarray) -> np.ndarray:
    """(H, W, colours and alpha) to its colours, masked where they are transparent."""
    return np.ma.masked_array(
        values[..., :-1], np.broadcast_to(values[..., -1:] == 0, values[..., :-1].shape)
    )

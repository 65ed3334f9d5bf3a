"""What a method takes of a chip, and the one function that makes it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

SIDE = 64  # of the paper's chips, in pixels


@dataclass(frozen=True)
class View:
    """The form in which a method takes chips. The default is the paper's.

    In every view a pixel's magnitude is the square root of the amplitude, so `x * abs(x)` is linear.

    Parameters
    ----------
    side : int
        The window is resampled to side×side pixels.
    bands : "one" or "all"
        "one" gives (N, side, side), from the total power of the bands. "all" gives (N, side, side, bands).
    gain : bool
        Keep the files' brightness; or, where each file was stretched alone, give each chip a mean amplitude
        of one. Otherwise each chip is divided by its maximum.
    phase : bool
        Give complex64 where the files are complex. It needs `bands="all"`.
    largest_side : int, optional
        Follow the files' resolution: a window of up to this many pixels is not made smaller, and the window
        is never larger than all the training chips.
    """

    side: int = SIDE
    bands: Literal["one", "all"] = "one"
    gain: bool = False
    phase: bool = False
    largest_side: int | None = None

    def __post_init__(self) -> None:
        if self.bands not in ("one", "all"):
            raise ValueError(f"a view's bands are 'one' or 'all', not {self.bands!r}")
        if self.phase and self.bands == "one":
            raise ValueError("a view with the phase needs bands='all'")
        if not 1 <= self.side <= (self.largest_side or self.side):
            raise ValueError(f"a view's side must be from 1 to its largest_side, not {self.side}")

    def side_for(self, window: int) -> int:
        return min(max(window, self.side), self.largest_side or self.side)


PAPER_VIEW = View()


def total_amplitude(values: np.ndarray) -> np.ndarray:
    """(..., bands) linear values to the amplitude of their total power."""
    magnitudes = np.abs(values) if values.dtype.kind == "c" else values
    return magnitudes[..., 0] if values.shape[-1] == 1 else np.hypot.reduce(magnitudes, axis=-1)


def render(values: np.ndarray, view: View, side: int) -> np.ndarray:
    """A square of (H, H, bands) linear values, real or complex, in a view of this side."""
    if view.bands == "one":
        amplitude = _resized(total_amplitude(values), side)
    else:
        amplitude = np.stack([_resized(band, side) for band in np.abs(values).transpose(2, 0, 1)], axis=-1)
    root = np.sqrt(amplitude if view.gain else amplitude / (amplitude.max() or 1))
    if not (view.phase and values.dtype.kind == "c"):
        return root
    nearest = ((np.arange(side) + 0.5) * len(values) / side).astype(int)  # a mean of phases means nothing
    return root * np.exp(1j * np.angle(values[nearest][:, nearest]))


def in_view(pixels: np.ndarray, view: View, side: int | None = None) -> np.ndarray:
    """Whole windows in one view, as (N, H, H) or (N, H, H, bands), in another that needs no more."""
    banded = pixels if pixels.ndim == 4 else pixels[..., None]
    side = side or view.side_for(pixels.shape[1])
    rendered = [render(chip * np.abs(chip), view, side) for chip in banded]
    shape = (side, side, banded.shape[3]) if view.bands == "all" else (side, side)
    return np.stack(rendered) if rendered else np.zeros((0, *shape), np.float32)


def in_paper_view(pixels: np.ndarray) -> np.ndarray:
    """Chips of any view, for a part that takes the paper's."""
    return pixels if pixels.shape[1:] == (SIDE, SIDE) else in_view(pixels, PAPER_VIEW)


def _resized(image: np.ndarray, side: int) -> np.ndarray:
    if len(image) == side:
        return image
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))

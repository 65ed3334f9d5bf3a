"""Reading a user's own files and arrays."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_builder import repairs
from data_builder.bands import as_complex, chosen, is_grey, named_pairs
from data_builder.chips import DataError
from data_builder.formats import open_chips, unreadable
from data_builder.formats.arrays import as_raster, check_axes
from data_builder.formats.raster import LARGEST_SIDE, Layout, Raster
from data_builder.parallel import in_lots
from data_builder.paths import PICTURES, in_stack, some, stack_and_index
from data_builder.scales import SCALES, check_scale, to_linear
from data_builder.views import PAPER_VIEW, SIDE, View, render, total_amplitude
from data_builder.window import cut

SMALLEST_WINDOW = 8
FILE_OPTIONS = ("scale", "band", "axes", "variable")  # the fields that say how files were saved
Source = Path | np.ndarray
Wanted = list[tuple[Any, int]]  # of one file: each chip's index in it, or None, and its row


class Chip(NamedTuple):
    """A chip at its full size, with all that its file holds."""

    values: np.ndarray  # (H, W, bands): amplitude, or complex; at the file's gain; NaN for no data
    file_bands: int  # before any were chosen
    negatives: int  # pixels that were just below zero, and now are zero
    doubt: str  # what its values look like, if that is not the scale stated

    @property
    def amplitude(self) -> np.ndarray:
        return total_amplitude(self.values)


@dataclass(frozen=True)
class Reading:
    """How files and arrays become chips. A model stores this, so that prediction matches training."""

    scale: str = "amplitude"
    band: Any = None  # a number or several, counting from 1; None for all
    window: int | None = None  # in the files' pixels; None until it is chosen
    axes: str | None = None  # of arrays whose shape leaves them in doubt
    variable: Any = None  # the name of the array to read, or several, in a file that has others
    gain: float = 1.0  # multiplies every amplitude
    # What the training files were like:
    file_bands: int | None = None
    bands: int = 1  # that were read
    extent: int | None = None  # a window this large holds every one whole
    phase: bool = False  # whether all were complex
    shared_gain: bool = True  # or else each was stretched alone, and its brightness means nothing
    version: int = 2  # 1 for models of formats 1 and 2, which ignored some of what files say

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise DataError(f"unknown --scale {self.scale!r}; choose from {', '.join(SCALES)}")
        if self.window is not None:
            object.__setattr__(self, "window", operator.index(self.window))
            if not SMALLEST_WINDOW <= self.window <= LARGEST_SIDE:
                raise DataError(
                    f"--window={self.window} is not from {SMALLEST_WINDOW} to {LARGEST_SIDE} pixels"
                )
        if self.band is not None:
            numbers = tuple(map(operator.index, np.ravel(self.band)))
            if not numbers or min(numbers) < 1 or len(set(numbers)) < len(numbers):
                raise DataError(f"--band={self.band} does not name different bands, counting from 1")
            object.__setattr__(self, "band", numbers[0] if len(numbers) == 1 else numbers)
        if not 0 < self.gain < np.inf:
            raise DataError(f"--gain={self.gain} is not a positive number")
        if self.variable is not None:
            object.__setattr__(self, "variable", tuple(map(str, np.ravel(self.variable))))
        if self.axes is not None:
            object.__setattr__(self, "axes", self.axes.upper())
            check_axes(self.axes)

    def overridden(self, **options: Any) -> "Reading":
        """For files that were saved differently from the training files."""
        return replace(self, **options, file_bands=None if "band" in options else self.file_bands)

    def chips_in(self, files: Iterable[Path]) -> list[Path]:
        """The files, with each stack replaced by the names of its chips."""
        chips = []
        for file in files:
            count = 1
            if file.suffix.lower() not in PICTURES:
                try:
                    with open_chips(file, self._layout) as contents:
                        count = contents.chips
                except Exception as error:  # on a damaged file, decoders raise errors of every kind
                    raise unreadable(file, error) from error
            chips += [file] if count == 1 else [in_stack(file, index) for index in range(count)]
        return chips

    def stream[T](
        self, files: Iterable[Path], use: Callable[[Chip], T]
    ) -> Iterator[tuple[Path, T | DataError]]:
        """The name of each chip in these files and stacks, with `use` of it or the error that it gave."""
        for file, named in groupby(map(stack_and_index, files), key=operator.itemgetter(0)):
            yield from self._from_file(file, [index for _, index in named], use, whole_stacks=True)

    def each[T](
        self, chips: Sequence[Source], use: Callable[[Chip], T]
    ) -> Iterator[tuple[int, T | DataError]]:
        """Each chip's row, with `use` of it or the error that it gave.

        A stack is read from front to back. Many files are read in other processes, which are sent `use`.
        """
        files: dict[Path, Wanted] = {}
        for row, chip in enumerate(chips):
            if isinstance(chip, Path):
                file, index = stack_and_index(chip)
                files.setdefault(file, []).append((index, row))
                continue
            try:
                yield row, use(self.chip(as_raster(chip, self.axes)))
            except ValueError as error:
                yield row, DataError(f"chip {row}: {error}")
        yield from in_lots(partial(self._from_files, use), list(files.items()))

    def _from_files[T](
        self, use: Callable[[Chip], T], files: Sequence[tuple[Path, Wanted]]
    ) -> list[tuple[int, T | DataError]]:
        found: list[tuple[int, T | DataError]] = []
        for file, wanted in files:
            indices, rows = zip(*sorted(wanted, key=lambda pair: pair[0] or 0), strict=True)
            results = self._from_file(file, indices, use, whole_stacks=False)
            found += zip(rows, (result for _, result in results), strict=True)
        return found

    def all[T](self, chips: Sequence[Source], use: Callable[[Chip], T]) -> list[T]:
        """`use` of each chip, or one error that names the bad chips."""
        results: list[Any] = [None] * len(chips)
        for row, result in self.each(chips, use):
            results[row] = result
        if errors := dict.fromkeys(str(result) for result in results if isinstance(result, DataError)):
            raise DataError(some(list(errors), "\n"))
        return results

    def _from_file[T](
        self, file: Path, indices: Sequence[int | None], use: Callable[[Chip], T], whole_stacks: bool
    ) -> Iterator[tuple[Path, T | DataError]]:
        def attempt(name: Path, index: int | None) -> tuple[Path, T | DataError]:
            try:
                if (index is None and contents.chips > 1) or (index or 0) >= contents.chips:
                    last = in_stack(file, contents.chips - 1).name
                    raise ValueError(f"the file holds {contents.chips} chip(s), the last named {last}")
                return name, use(self.chip(contents.read(index or 0)))
            except Exception as error:  # on a damaged file, decoders raise errors of every kind
                return name, unreadable(name, error)

        try:
            with open_chips(file, self._layout) as contents:
                for asked in indices:
                    whole = whole_stacks and asked is None and contents.chips > 1
                    for index in range(contents.chips) if whole else [asked]:
                        yield attempt(file if index is None else in_stack(file, index), index)
        except Exception as error:
            yield from ((file, unreadable(file, error)) for _ in indices)

    @property
    def _layout(self) -> Layout:
        return Layout(self.axes, self.variable, has_bands=self.band is not None)

    def chip(self, raster: Raster) -> Chip:
        """From what a file holds to linear values."""
        values, file_bands = self._bands(raster)
        scale = raster.scale or self.scale
        values, ignored = self._masked(values, scale)
        if self.version == 1 and (ignored := raster.once_ignored or ignored):
            raise ValueError(f"this model was fitted by a release that ignored its {ignored}; fit it again")

        doubt = ""
        negatives = 0
        if values.dtype.kind in "uif":
            doubt = self._check_scale(values, scale)
            if scale == "iq":
                values = as_complex(values)
                file_bands //= 2
            elif scale != "decibel" and values.dtype.kind != "u":
                negatives = int(np.count_nonzero(np.ma.filled(values < 0, False)))
        if file_bands != (self.file_bands or file_bands):
            raise ValueError(
                f"it has {file_bands} band(s), and the model's files had {self.file_bands}; name those that "
                "match with --band, or give --axes=NHW if they are chips"
            )

        linear = to_linear(values, scale)
        if not np.isfinite(linear).all():
            missing = ~np.isfinite(linear).all(2)
            if missing.all():
                raise ValueError("every pixel is marked as no data")
            linear[missing] = np.nan
        return Chip(repairs.without_hot_pixels(linear), file_bands, negatives, doubt)

    def _bands(self, raster: Raster) -> tuple[np.ndarray, int]:
        """The bands to read, and how many the file has."""
        values = raster.values
        if values.dtype.kind in "if" and (pairs := named_pairs(raster.band_names)):
            values = as_complex(values, pairs)
        if is_grey(values):
            return values[..., :1], 1
        if self.band is None:
            return values, values.shape[2]
        return chosen(values, np.ravel(self.band).tolist()), values.shape[2]

    def _masked(self, values: np.ndarray, scale: str) -> tuple[np.ndarray, str]:
        """With no data masked where the file does not mark it, and what that changes for an old model."""
        unmarked = repairs.unmarked_no_data(values)
        zero_is_bright = scale == "decibel" and values.dtype.kind in "if"
        border = repairs.zero_border(values) if zero_is_bright or self.version > 1 else None
        ignored = ""
        for missing in (unmarked, border):
            if missing is not None and (missing & ~np.ma.getmaskarray(values).any(2)).any():
                values = np.ma.masked_array(values, np.broadcast_to(missing[..., None], values.shape))
                ignored = "fill of no data"
        return values, ignored

    def _check_scale(self, values: np.ndarray, scale: str) -> str:
        try:
            return check_scale(values, scale)
        except ValueError as error:
            again = ". If the training files were like it, fit the model again" * (self.version == 1)
            raise ValueError(f"{error}{again}") from error

    def window_for(self, view: View) -> int:
        window = self.window or SIDE
        return min(window, self.extent or window) if view.largest_side else window

    def frame(self, chip: Chip, view: View = PAPER_VIEW, surround: float = 1) -> np.ndarray:
        """The chip's central window in a view. A `surround` of 2 takes twice the side, at the same scale.

        Every chip is resampled by the same factor, so its size does not show.
        """
        window = self.window_for(view)
        values = chip.values
        if view.bands == "all" and values.shape[2] != self.bands:
            raise ValueError(
                f"{values.shape[2]} band(s) were read, and the model takes {self.bands}; see --band"
            )
        if not (view.phase and self.phase):
            values = np.abs(values) if values.dtype.kind == "c" else values
        elif values.dtype.kind != "c":
            raise ValueError("it has no phase, which the model's files had and the model uses")
        kept = cut(values, round(surround * window))
        if view.gain:
            kept = kept * np.float32(self.gain if self.shared_gain else 1 / (abs(kept).mean() or 1))
        return render(kept, view, round(surround * view.side_for(window)))

    def pixels(self, chips: Sequence[Source], view: View = PAPER_VIEW, surround: float = 1) -> np.ndarray:
        """All the chips in a view. Only one in each process is ever in memory at its full size."""
        return np.stack(self.all(chips, partial(self.frame, view=view, surround=surround)))

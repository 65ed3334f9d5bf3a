"""Finding the chips in files of plain arrays: which arrays they are, and which axis is which."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from data_builder.formats.raster import SMALLEST_SIDE, Contents, Layout, Raster, check_size

USUAL_BANDS = 4  # a first axis this short is bands, as for polarisations
MANY = 16  # an axis longer than this is never taken for bands
PREFERRED = "complex_img"  # SAMPLE's files hold other images beside it
Shape = tuple[int, ...]


def check_axes(axes: str) -> None:
    if not re.fullmatch("[NHWC]{3,4}", axes) or len(set(axes)) < len(axes) or not {*"HW"} <= {*axes}:
        raise ValueError(
            f"--axes={axes} does not name an array's axes: give H and W, with N for chips and C for bands, "
            "as in NHW, CHW or NHWC"
        )


def axes_of(shape: Shape, layout: Layout, matlab: bool = False) -> str:
    """A letter for each axis, as `--axes` takes them. MATLAB's users put chips last, and others first."""
    if len(shape) == 2:
        return "HW"
    if layout.axes and len(layout.axes) == len(shape):
        return layout.axes
    if len(shape) == 3:
        options = _three_axes(shape, layout.has_bands, matlab)
    elif len(shape) == 4:
        places = {"NHWC": 3, "NCHW": 1, "HWCN": 2} if matlab else {"NHWC": 3, "NCHW": 1}
        fewest = min(shape[axis] for axis in places.values())
        options = [axes for axes, axis in places.items() if shape[axis] == fewest]
    else:
        raise ValueError(f"its shape is {shape}, not an image or a stack of images")
    if len(options) > 1:
        choices = " or ".join(f"--axes={axes} for {_described(shape, axes)}" for axes in options)
        raise ValueError(f"its shape, {shape}, is ambiguous; give {choices}")
    return options[0]


def _three_axes(shape: Shape, has_bands: bool, matlab: bool) -> list[str]:
    first, middle, last = shape
    if last <= MANY and last < min(first, middle):
        return ["HWC", "HWN"] if matlab and last > USUAL_BANDS and not has_bands else ["HWC"]
    if first <= MANY and first < last:
        return ["CHW"] if first <= USUAL_BANDS or has_bands else ["NHW", "CHW"]
    if first == middle != last:
        return ["HWN"] if matlab else ["NHW", "HWN"]
    return ["HWN"] if matlab and not middle == last != first else ["NHW"]


def _described(shape: Shape, axes: str) -> str:
    size = dict(zip(axes, shape, strict=True))
    return f"{size.get('N', 1)} chip(s) of {size['H']}×{size['W']} with {size.get('C', 1)} band(s)"


def choose_arrays(found: Mapping[str, tuple[Shape, Any]], layout: Layout, matlab: bool = False) -> list[str]:
    """Of a file's numeric arrays, given as (shape, type), those that hold its chips. Several are bands."""
    if layout.variable:
        if missing := [name for name in layout.variable if name not in found]:
            raise ValueError(
                f"it has no --variable={missing[0]}; its arrays are {', '.join(found) or 'none'}"
            )
        if len({found[name][0] for name in layout.variable}) > 1:
            raise ValueError(f"the arrays of --variable={','.join(layout.variable)} differ in shape")
        return list(layout.variable)
    images = {name: kind for name, kind in found.items() if _is_image(kind[0])}
    if PREFERRED in images:
        return [PREFERRED]
    if not images:
        raise ValueError("it holds no array of images")
    rank = max(len(shape) for shape, _ in images.values())  # a table of labels has fewer axes than its chips
    names = sorted(name for name, (shape, _) in images.items() if len(shape) == rank)
    # Two stacks of one shape may as well be training and test chips as bands.
    alike = len({images[name] for name in names}) == 1 and (rank == 2 or matlab)
    if len(names) > 1 and not alike:
        listed = ", ".join(f"{name} {images[name][0]}" for name in names[:MANY])
        raise ValueError(f"it holds several images ({listed}); choose with --variable=NAME, or A,B for bands")
    return names


def _is_image(shape: Shape) -> bool:
    return len(shape) in (2, 3, 4) and sorted(shape)[-2] >= SMALLEST_SIDE


def checked_axes(shape: Shape, arrays: int, layout: Layout, matlab: bool = False) -> str:
    """`axes_of`, for so many arrays of one shape, once their chips are known to be within the limits."""
    axes = axes_of(shape, layout, matlab)
    size = dict(zip(axes, shape, strict=True))
    check_size(size["H"], size["W"], size.get("C", 1) * arrays)
    if not size.get("N", 1):
        raise ValueError("it is a stack of no chips")
    return axes


def contents(arrays: Sequence[Any], axes: str, names: Sequence[str] = ()) -> Contents:
    """The chips of arrays that can be indexed without being loaded. Each further array adds bands."""
    rest = axes.replace("N", "")

    def chip(array: Any, index: int) -> np.ndarray:
        values = np.asarray(array[tuple(index if axis == "N" else slice(None) for axis in axes)])
        if values.dtype.names:  # complex numbers, as MATLAB and others write them
            values = values[values.dtype.names[0]] + 1j * values[values.dtype.names[1]]
        return np.atleast_3d(values.transpose([rest.index(axis) for axis in "HWC" if axis in rest]))

    def read(index: int) -> Raster:
        values = np.dstack([chip(array, index) for array in arrays])
        return Raster(values, band_names=names if len(names) == values.shape[2] else ())

    return Contents(arrays[0].shape[axes.index("N")] if "N" in axes else 1, read)


def as_raster(chip: Any, axes: str | None = None) -> Raster:
    """One chip that a user holds in memory. Its bands are the shorter of its first and last axes."""
    values = np.asanyarray(chip).squeeze()
    if values.ndim not in (2, 3):
        raise ValueError(f"its shape is {values.shape}, not an image")
    if values.ndim == 2:
        values = values[..., None]
    elif axes.index("C") < axes.index("H") if axes and "C" in axes else values.shape[0] < values.shape[2]:
        values = values.transpose(1, 2, 0)
    check_size(*values.shape)
    return Raster(values)

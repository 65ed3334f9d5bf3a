"""MATLAB files: SAMPLE's `complex_img`, or else the only image in the file."""

from pathlib import Path

from scipy.io import loadmat, whosmat

from data_builder.formats.raster import SMALLEST_SIDE, Raster, check_size


def read(path: Path) -> Raster:
    try:
        images = {name: shape for name, shape, _ in whosmat(path) if min(shape[:2]) >= SMALLEST_SIDE}
    except NotImplementedError as error:
        raise ValueError("it is in MATLAB's 7.3 format; save it with -v7") from error
    if "complex_img" not in images and len(images) != 1:
        raise ValueError(f"it needs a complex_img or exactly one image, and has {list(images) or 'none'}")
    name = "complex_img" if "complex_img" in images else next(iter(images))
    check_size(images[name])
    return Raster(loadmat(path, variable_names=[name])[name])

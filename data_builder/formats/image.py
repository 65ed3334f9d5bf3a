"""PNG, JPEG and BMP."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from data_builder.formats.raster import Contents, Layout, Raster, check_size, upright, without_alpha

JPEG_END = b"\xff\xd9"


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    yield Contents(1, lambda _: _read(path))


def _read(path: Path) -> Raster:
    try:
        opened = Image.open(path)
    except Image.DecompressionBombError as error:
        raise ValueError("it is a scene and not a chip") from error
    with opened as image:
        check_size(image.height, image.width)
        if image.format == "PNG":  # Pillow would cut 16-bit colour to eight bits
            values = imagecodecs.png_decode(path.read_bytes())
        elif image.mode == "L" and image.format == "JPEG" and (data := path.read_bytes()).endswith(JPEG_END):
            values = imagecodecs.jpeg8_decode(data)  # twice as fast, but blind to a file that is cut short
        else:
            values = np.asarray(image if image.mode == "L" else image.convert("RGB"))
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
    values = np.atleast_3d(values)
    return upright(Raster(without_alpha(values) if values.shape[2] in (2, 4) else values), orientation)

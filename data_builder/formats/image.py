"""PNG, JPEG and BMP."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from data_builder.formats.raster import Raster, check_size, without_alpha


def read(path: Path) -> Raster:
    try:
        opened = Image.open(path)
    except Image.DecompressionBombError as error:
        raise ValueError("it is a scene and not a chip") from error
    with opened as image:
        check_size(image.size[::-1])
        if image.format == "PNG":  # Pillow would cut 16-bit colour to eight bits
            values = imagecodecs.png_decode(path.read_bytes())
        else:
            values = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    return Raster(without_alpha(values) if values.shape[2:] in ((2,), (4,)) else values)

"""Grey PNG and JPEG chips."""

from pathlib import Path

import numpy as np
from PIL import Image

from data_builder.chips import DataError

LARGEST_SIDE = 2048


def read_image(path: Path) -> np.ndarray:
    """An (H, W) float32 image in [0, 1], from 8 or 16 bits. Grey saved as RGB or with a palette is fine."""
    try:
        with Image.open(path) as image:
            if max(image.size) > LARGEST_SIDE:
                raise ValueError(f"it is wider than {LARGEST_SIDE} pixels, so a scene and not a chip")
            if image.mode.startswith("I;16"):
                return np.asarray(image, np.float32) / 65535
            return np.asarray(image.convert("L"), np.float32) / 255
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} cannot be read as a chip: {error}") from error

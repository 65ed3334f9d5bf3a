"""Changes to test chips that should not change their class. Pixels are on the square-root scale."""

from pathlib import Path, PurePosixPath
from zipfile import BadZipFile

import numpy as np
from scipy import ndimage

from data_builder.chips import Chips, DataError, centre_crop
from sarjax.preprocess import CHIP_SIZE

LARGEST_SHIFT = 32
_GROWTH = 2  # pixels of ground kept around a mask


def shifted(pixels: np.ndarray, distance: int, rng: np.random.Generator) -> np.ndarray:
    """Crops `distance` pixels off centre, along one axis or both, each in one of the eight directions."""
    directions = np.delete(np.array(list(np.ndindex(3, 3))) - 1, 4, axis=0)
    corners = (pixels.shape[1] - CHIP_SIZE) // 2 + distance * rng.choice(directions, len(pixels))
    crops = zip(pixels, corners, strict=True)
    return np.stack([chip[i : i + CHIP_SIZE, j : j + CHIP_SIZE] for chip, (i, j) in crops])


def speckled(pixels: np.ndarray, looks: int, rng: np.random.Generator) -> np.ndarray:
    """The intensity times independent speckle of this many looks: one is the roughest."""
    return pixels * rng.gamma(looks, 1 / looks, pixels.shape).astype(np.float32) ** 0.25


def bare_ground(pixels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Central crops in which what is masked is covered with ground from the larger chip's corners."""
    half = CHIP_SIZE // 2
    edge = np.r_[:half, -half:0]
    return np.where(masks, pixels[:, edge][:, :, edge], centre_crop(pixels, CHIP_SIZE))


def swapped_clutter(pixels: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each object and shadow on the next chip's ground, in a random order, brought to the same brightness."""
    ground = bare_ground(pixels, masks)
    order = rng.permutation(len(pixels))
    donor = np.roll(order, 1)[np.argsort(order)]
    level = ground.mean((1, 2), keepdims=True)
    return np.where(masks, centre_crop(pixels, CHIP_SIZE), ground[donor] * level / (level[donor] + 1e-30))


def read_masks(path: Path, chips: Chips) -> np.ndarray:
    """(N, 64, 64): each chip's object and shadow, grown a little. Keys are the chips' names."""
    try:
        with np.load(path) as stored:
            keys = set(stored.files)
            masks = [centre_crop(stored[_key(name, keys)] > 0, CHIP_SIZE) for name in chips.names]
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise DataError(f"{path} cannot be used as masks: {error}") from error
    cross = ndimage.generate_binary_structure(2, 1)[None]
    return ndimage.binary_dilation(np.stack(masks), cross, _GROWTH)


def _key(name: str, keys: set[str]) -> str:
    for key in (name, str(PurePosixPath(name).with_suffix(""))):
        if key in keys:
            return key
    raise ValueError(f"it has no array named {name}, with or without its suffix")

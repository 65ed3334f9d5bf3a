"""Changes to test chips that should not change their class. They take chips of any view."""

from pathlib import Path, PurePosixPath
from zipfile import BadZipFile

import numpy as np
from scipy import ndimage

from data_builder.chips import Chips, DataError, centre_crop
from data_builder.views import SIDE, in_paper_view
from data_builder.window import object_mask

LARGEST_SHIFT = 32
WIDE = SIDE + 2 * LARGEST_SHIFT  # the size to load chips at, for a surround as large again as the window
TURNS = ("90", "180", "270", "transpose", "antitranspose")
_COMPASS = np.delete(np.array(list(np.ndindex(3, 3))) - 1, 4, axis=0)  # the eight directions
_RIM = 6  # pixels at the edge of a window, which are ground
_GROWTH = 2  # pixels of ground kept around a mask


def shifted(wide: np.ndarray, distance: int, rng: np.random.Generator) -> np.ndarray:
    """Windows `distance` of the paper's pixels off centre, each in one of the eight directions."""
    side = wide.shape[1] // 2
    corners = side // 2 + round(distance * side / SIDE) * rng.choice(_COMPASS, len(wide))
    return np.stack([chip[i : i + side, j : j + side] for chip, (i, j) in zip(wide, corners, strict=True)])


def speckled(pixels: np.ndarray, looks: int, rng: np.random.Generator) -> np.ndarray:
    """The intensity times independent speckle of this many looks: one is the roughest."""
    return pixels * rng.gamma(looks, 1 / looks, pixels.shape).astype(np.float32) ** 0.25


def speckled_logarithm(pixels: np.ndarray, looks: int, rng: np.random.Generator) -> np.ndarray:
    """The same for logarithms on any scale, which the ground's own single-look speckle gives away."""
    rim = np.pad(np.zeros(np.array(pixels.shape[1:3]) - 2 * _RIM, bool), _RIM, constant_values=True)
    low, high = np.percentile(pixels[:, rim], (50, 90))  # the darkest may be clipped
    gap = np.log(np.log(10) / np.log(2))  # between those, in an exponential intensity's logarithm
    speckle = np.log(rng.gamma(looks, 1 / looks, pixels.shape)).astype(np.float32)
    return pixels + np.float32((high - low) / gap) * speckle


def with_noise(pixels: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """With complex white Gaussian noise added, `snr` decibels below each window's mean intensity."""
    linear = pixels * abs(pixels)
    power = np.square(abs(linear)).mean((1, 2), keepdims=True) / 10 ** (snr / 10)
    real, imaginary = rng.normal(size=(2, *pixels.shape))
    noisy = linear + np.sqrt(power / 2) * (real + 1j * imaginary)
    root = noisy / np.sqrt(abs(noisy) + 1e-30)
    return (root if np.iscomplexobj(pixels) else abs(root)).astype(pixels.dtype)


def corrupted(pixels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """With this share of each window's pixels replaced by amplitudes drawn evenly from zero to its peak."""
    ranks = rng.random((len(pixels), pixels.shape[1] * pixels.shape[2])).argsort(1)
    replaced = (ranks < round(share * ranks.shape[1])).reshape(*pixels.shape[:3], *[1] * (pixels.ndim - 3))
    drawn = abs(pixels).max((1, 2), keepdims=True) * np.sqrt(rng.random(pixels.shape, np.float32))
    return np.where(replaced, drawn, pixels)


def turned(pixels: np.ndarray, how: str) -> np.ndarray:
    """Turned anticlockwise by one of `TURNS`, or mirrored about a diagonal."""
    if how.isdecimal():
        return np.rot90(pixels, int(how) // 90, (1, 2))
    return np.rot90(pixels.swapaxes(1, 2), 2 * (how == "antitranspose"), (1, 2))


def hidden_parts(pixels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """(N, 64, 64) masks of this share of each object, counted from one of the eight directions."""
    masks = np.zeros((len(pixels), SIDE, SIDE), bool)
    for mask, chip, direction in zip(
        masks, in_paper_view(pixels), rng.choice(_COMPASS, len(masks)), strict=True
    ):
        if (bright := object_mask(np.square(chip))).any():
            depth = np.tensordot(direction, np.indices(bright.shape), 1) + rng.random(bright.shape)
            beyond = depth > np.quantile(depth[bright], 1 - share)
            mask[:] = beyond & ndimage.binary_dilation(bright, iterations=_GROWTH)
    return masks


def bare_ground(wide: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Windows in which what is masked is covered with ground from the corners of their surround."""
    side = wide.shape[1] // 2
    edge = np.r_[: side // 2, side // 2 - side : 0]
    return np.where(_fitted(masks, wide), wide[:, edge][:, :, edge], _window(wide))


def swapped_clutter(wide: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each object and shadow on the next chip's ground, in a random order, brought to the same brightness."""
    ground = bare_ground(wide, masks)
    order = rng.permutation(len(wide))
    donor = np.roll(order, 1)[np.argsort(order)]
    level = abs(ground).mean((1, 2), keepdims=True)
    return np.where(_fitted(masks, wide), _window(wide), ground[donor] * level / (level[donor] + 1e-30))


def _window(wide: np.ndarray) -> np.ndarray:
    side = wide.shape[1] // 2
    inside = slice(side // 2, side // 2 + side)
    return wide[:, inside, inside]


def _fitted(masks: np.ndarray, wide: np.ndarray) -> np.ndarray:
    """Masks of the paper's view, at the side of these chips' windows and for all their bands."""
    side = wide.shape[1] // 2
    nearest = np.arange(side) * SIDE // side
    return masks[:, nearest][:, :, nearest].reshape(len(masks), side, side, *[1] * (wide.ndim - 3))


def read_masks(path: Path, chips: Chips) -> np.ndarray:
    """(N, 64, 64): each chip's object and shadow, grown a little. Keys are the chips' names."""
    try:
        with np.load(path) as stored:
            keys = set(stored.files)
            masks = [centre_crop(stored[_key(name, keys)] > 0, SIDE) for name in chips.names]
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise DataError(f"{path} cannot be used as masks: {error}") from error
    cross = ndimage.generate_binary_structure(2, 1)[None]
    return ndimage.binary_dilation(np.stack(masks), cross, _GROWTH)


def _key(name: str, keys: set[str]) -> str:
    for key in (name, str(PurePosixPath(name).with_suffix(""))):
        if key in keys:
            return key
    raise ValueError(f"it has no array named {name}, with or without its suffix")

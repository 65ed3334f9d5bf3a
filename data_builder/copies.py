"""Telling which chips are copies of one image, though cropped, scaled in gain or saved again."""

import hashlib
from collections.abc import Sequence

import numpy as np

_PATCH = 32
_SAME_SPECKLE = 0.6  # looks at one vehicle a degree apart reach 0.35


def fingerprint(pixels: np.ndarray) -> str:
    """Equal for exact copies."""
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()[:24]


def speckle(amplitude: np.ndarray) -> np.ndarray:
    """The fine grain about a chip's brightest spot, as a unit vector. Cropping does not move that spot."""
    from scipy.ndimage import gaussian_filter

    image = np.sqrt(np.nan_to_num(amplitude))
    level = gaussian_filter(image, 1.5)
    row, column = np.unravel_index(level.argmax(), level.shape)
    grain = np.pad((image - level) / (level + 0.05 * level.max() + 1e-30), _PATCH // 2)
    patch = grain[row : row + _PATCH, column : column + _PATCH].ravel()
    return patch / (np.linalg.norm(patch) or 1)


def near_copy_groups(grains: np.ndarray) -> np.ndarray:
    """A group number for each row of `speckle` vectors, shared by near-copies."""
    from scipy import sparse

    blocks = (grains[start : start + 512] @ grains.T > _SAME_SPECKLE for start in range(0, len(grains), 512))
    return sparse.csgraph.connected_components(sparse.vstack(list(map(sparse.csr_array, blocks))))[1]


def joined(groups: np.ndarray, names: Sequence[object]) -> np.ndarray:
    """Group numbers under which chips that share a name are together too. An empty name joins nothing."""
    from scipy import sparse

    first: dict[object, int] = {}
    partners = [
        group if name == "" else first.setdefault(name, group)
        for group, name in zip(groups, names, strict=True)
    ]
    graph = sparse.coo_array((np.ones(len(groups)), (groups, partners)), shape=(groups.max() + 1,) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1][groups]

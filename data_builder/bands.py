"""Choosing a file's bands, and pairing I with Q."""

import re
from collections.abc import Sequence

import numpy as np

_PART = re.compile(r"(?<![a-z])(?:(?P<real>i|re|real)|q|im|imag|imaginary)(?![a-z])")
JPEG_SLACK = 2  # levels by which the colours of grey differ, once it is saved as a colour JPEG


def named_pairs(names: Sequence[str]) -> list[tuple[int, int]]:
    """The (I, Q) positions of each pair, if all bands are named like `i_VV` and `q_VV`, or `real`."""
    pairs: dict[str, dict[bool, int]] = {}
    for position, name in enumerate(map(str.lower, names)):
        if not (part := _PART.search(name)):
            return []
        pairs.setdefault(name[: part.start()] + name[part.end() :], {})[bool(part["real"])] = position
    whole = [(pair[True], pair[False]) for pair in pairs.values() if len(pair) == 2]
    return whole if 2 * len(whole) == len(names) else []


def as_complex(values: np.ndarray, pairs: Sequence[tuple[int, int]] = ()) -> np.ndarray:
    """(H, W, bands) as half as many complex bands. With no `pairs`, each I is followed by its Q."""
    if values.shape[2] % 2:
        raise ValueError(f"--scale=iq needs pairs of bands, and {values.shape[2]} band(s) were read")
    real, imaginary = np.transpose(pairs or np.arange(values.shape[2]).reshape(-1, 2))
    return values[..., real] + np.complex64(1j) * values[..., imaginary]


def chosen(values: np.ndarray, bands: Sequence[int]) -> np.ndarray:
    """These bands, counting from 1."""
    if max(bands) > values.shape[2]:
        raise ValueError(f"it has {values.shape[2]} band(s), and no --band={max(bands)}")
    return values[..., [band - 1 for band in bands]]


def is_grey(values: np.ndarray) -> bool:
    """Whether three colours, or two or more bands, are all one image."""
    data = np.asarray(values)
    if data.shape[2] == 1 or data.dtype.kind not in "uifc":
        return False
    slack = JPEG_SLACK if data.dtype == np.uint8 else 0
    first, second, *_ = data[len(data) // 2, data.shape[1] // 2].tolist()
    if abs(first - second) > slack:  # which settles most files at once
        return False
    return np.allclose(data[..., 1:], data[..., :1], rtol=0, atol=slack, equal_nan=True)

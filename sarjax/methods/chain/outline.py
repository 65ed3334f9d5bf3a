"""A ridge regression on blurred images. It sees an object's extent, which a close match overlooks."""

from typing import NamedTuple

import numpy as np

from sarjax.matching.gallery import CENTRED_SIDE
from sarjax.matching.registration import smooth

PIXELS = (CENTRED_SIDE // 2) ** 2


def _blurred(images: np.ndarray) -> np.ndarray:
    rows = smooth(images, sigma=2, step=2).reshape(len(images), -1)
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


class Outline(NamedTuple):
    mean: np.ndarray  # (1, PIXELS)
    weights: np.ndarray  # (PIXELS, classes)

    @classmethod
    def neutral(cls, classes: int) -> "Outline":
        """One that scores every class alike."""
        return cls(np.zeros((1, PIXELS), np.float32), np.zeros((PIXELS, classes), np.float32))

    @classmethod
    def fit(cls, images: np.ndarray, labels: np.ndarray, ridge: float) -> "Outline":
        """From centred images, of which those labelled −1 count only towards the mean."""
        rows = _blurred(images)
        mean = rows.mean(0, keepdims=True)
        x = rows[labels >= 0] - mean
        y = np.eye(labels.max() + 1)[labels[labels >= 0]]
        penalty = (ridge * np.square(x).sum(1).mean() + 1e-6) * np.eye(PIXELS)
        return cls(mean, np.linalg.solve(x.T @ x + penalty, x.T @ (y - y.mean())).astype(np.float32))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return (_blurred(images) - self.mean) @ self.weights

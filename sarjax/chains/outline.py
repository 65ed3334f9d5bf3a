"""A ridge regression on blurred images. It sees an object's extent, which a close match overlooks."""

import numpy as np
from flax import nnx

from sarjax.chains.matching import SIDE
from sarjax.chains.registration import smooth

RIDGE = 0.5  # in units of the images' mean squared length


def _blurred(images: np.ndarray) -> np.ndarray:
    rows = smooth(images, 2, step=2).reshape(len(images), -1)
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


class Outline(nnx.Module):
    """Until it is fitted, it scores every class alike."""

    def __init__(self, classes: int) -> None:
        self.mean = nnx.Variable(np.zeros((1, SIDE**2 // 4), np.float32))
        self.weights = nnx.Variable(np.zeros((SIDE**2 // 4, classes), np.float32))

    def fit(self, images: np.ndarray, labels: np.ndarray) -> None:
        """Centred images, of which those labelled −1 count only towards the mean."""
        rows = _blurred(images)
        self.mean.set_value(rows.mean(0, keepdims=True))
        x = rows[labels >= 0] - self.mean.get_value()
        y = np.eye(labels.max() + 1)[labels[labels >= 0]]
        penalty = (RIDGE * np.square(x).sum(1).mean() + 1e-6) * np.eye(x.shape[1])
        self.weights.set_value(np.linalg.solve(x.T @ x + penalty, x.T @ (y - y.mean())).astype(np.float32))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return (_blurred(images) - np.asarray(self.mean.get_value())) @ np.asarray(self.weights.get_value())

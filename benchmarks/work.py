"""What both sides of a comparison are given. Neither JAX nor PyTorch is imported here."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from data_builder import Chips
from experiments import subsets

CLASSES = 10
FEATURES = 2048
HEAD_BATCHES = {
    **dict.fromkeys(["cnn", "resnet18", "unet", "gan"], 8),
    **{f"mobilenet_{width:03d}": 8 for width in (100, 75, 50, 25)},
    **{f"efficientnet_b{variant}": 8 for variant in range(4)},
    "linear": 64,
}
STEPS = {"pretext": 16, "simclr": 64} | HEAD_BATCHES  # each training's batch size
EXTRACTIONS = {"extract_one": 1, "extract_bulk": 2048, "extract_pretrained": 32}  # chips in a call
PRETRAINED_SIDE = 126
SWEEP_HEADS = ("svm", "cnn", "resnet18", "unet", "gan", "mobilenet_100", "efficientnet_b0")
PAPER_CHIPS = 806, 539  # for training, and for testing
VALIDATION = 0.15


def examples(case: str) -> tuple[np.ndarray, ...]:
    """Random data for a case. A head's is too much to memorise: that makes denormals, which slow a CPU."""
    rng = np.random.default_rng(0)
    if case in HEAD_BATCHES:
        return rng.standard_normal((4096, FEATURES), np.float32), rng.integers(CLASSES, size=4096)
    return (rng.random((EXTRACTIONS.get(case, 256), 64, 64), np.float32),)


class Files(NamedTuple):
    """Chips to fit on and chips to classify, each in the folder of its class."""

    train: list[Path]
    new: list[Path]

    @classmethod
    def written(cls, train: Chips, test: Chips, counts: tuple[int, int], folder: Path) -> "Files":
        """As 16-bit PNGs of amplitude. Where there are too few, they come again, rolled a little further."""
        sides = []
        for name, chips, count in zip(cls._fields, (train, test), counts, strict=True):
            rounds, rows = np.divmod(np.arange(count), len(chips))
            rows = np.random.default_rng(0).permutation(len(chips))[rows]
            sides.append(
                [folder / name / chips.classes[chips.labels[row]] / f"{i}.png" for i, row in enumerate(rows)]
            )
            for path, row, shift in zip(sides[-1], rows, rounds, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                amplitude = np.square(np.roll(chips.pixels[row], shift, 1))
                Image.fromarray((65535 * amplitude / amplitude.max()).astype(np.uint16)).save(path)
        return cls(*sides)


class Sweep(NamedTuple):
    """A slice of the paper's sweep: an encoder for each split, and then each head."""

    chips: Chips
    test: np.ndarray
    splits: list[tuple[int, np.ndarray]]  # a seed, and the rows that are labelled and pretrained on
    heads: tuple[str, ...]
    epochs: int  # of every network, with no early stop
    jobs: int | None = None  # as `--jobs`, for our side

    @classmethod
    def of(
        cls, train: Chips, test: Chips, fractions: list, seeds: list[int], heads: tuple[str, ...], epochs: int
    ) -> "Sweep":
        """With about as many chips as the paper has."""
        train, test = (
            chips[subsets.select(chips, "random", 0, Fraction(min(count, len(chips)), len(chips)))]
            for chips, count in zip((train, test), PAPER_CHIPS, strict=True)
        )
        splits = [(s, subsets.select(train, "random", s, Fraction(k))) for s in seeds for k in fractions]
        return cls(train + test, len(train) + np.arange(len(test)), splits, heads, epochs)

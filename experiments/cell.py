"""A cell: one data set, split, method, seed and settings, with its heads."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

import sarjax
from data_builder import Chips
from experiments.results import variant
from sarjax.heads import make_head
from sarjax.methods import Method


@dataclass(frozen=True, eq=False)
class Cell:
    """`labelled`, `pool` and `test` are rows of `chips`, which many cells share."""

    source: dict[str, Any]  # `dataset`, `data_dir` and a folder's options
    chips: Chips
    labelled: np.ndarray
    pool: np.ndarray
    test: np.ndarray
    method: Method
    seed: int
    heads: tuple[str, ...]
    head_settings: dict[str, Any] = field(default_factory=dict)
    pool_has_test_chips: bool = False  # only for a protocol that says so
    columns: dict[str, Any] = field(default_factory=dict)  # what the protocol adds to the cell's rows

    def __post_init__(self) -> None:
        forbidden = self.labelled if self.pool_has_test_chips else np.union1d(self.labelled, self.pool)
        if np.isin(self.test, forbidden).any():
            raise ValueError("a test chip is among the chips to train on")

    @property
    def pretrain_rows(self) -> np.ndarray:
        """The chips that the method sees."""
        pool = self.pool
        labelled = self.labelled
        seen = {"pool": pool, "labels": labelled, "both": np.union1d(pool, labelled), "nothing": pool[:0]}
        return seen[self.method.learns_from]

    @property
    def pretrain_labels(self) -> np.ndarray:
        """The labels that it sees with them: −1 for the others."""
        rows = self.pretrain_rows
        shown = self.method.learns_from in ("labels", "both")
        return np.where(shown & np.isin(rows, self.labelled), self.chips.labels[rows], -1)

    def head(self, name: str) -> Pipeline:
        return make_head(name, seed=self.seed, **self.head_settings)

    @cached_property
    def encoder_key(self) -> str:
        """A name that changes with anything the encoder depends on, and with nothing else."""
        rows = self.pretrain_rows
        seen = self.chips.digest(rows, labelled=False), self.pretrain_labels.tolist()
        key = digest(sarjax.__version__, self.method.config(), self.seed, seen)
        return f"{self.method.name}-pool{len(rows)}-seed{self.seed}-{key}"

    @cached_property
    def test_key(self) -> str:
        return digest(self.chips.digest(self.test, labelled=True))

    @cached_property
    def _split_key(self) -> str:
        return digest(self.chips.digest(self.labelled, labelled=True), self.test_key)

    def result_key(self, head: str) -> str:
        """The same, for one head's result."""
        settings = self.head(head)[-1].get_params()
        key = digest(self.encoder_key, self._split_key, head, settings)
        return f"{self.method.name}-{head}-train{len(self.labelled)}-seed{self.seed}-{key}"

    def row(self, head: str) -> dict[str, Any]:
        """The columns of `results.csv` that are known before running."""
        names = {
            "dataset": self.source["dataset"],
            "method": self.method.name,
            "head": head,
            "seed": self.seed,
        }
        sizes = {"n_train": len(self.labelled), "n_pool": len(self.pool), "n_test": len(self.test)}
        return names | sizes | self.method.columns() | self.columns

    @property
    def method_title(self) -> str:
        return variant({"method": self.method.name} | self.method.columns())

    def __str__(self) -> str:
        named = (name for name in ("fold", "check", "level") if self.columns.get(name) is not None)
        where = "".join(f", {name} {self.columns[name]}" for name in named)
        return f"{self.method_title}, {len(self.labelled)} labels, seed {self.seed}{where}"


def digest(*values: Any) -> str:
    """A short hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

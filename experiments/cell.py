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

    source: dict[str, Any]  # `dataset` and `data_dir`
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
        return {"pool": self.pool, "labels": self.labelled, "nothing": self.pool[:0]}[self.method.learns_from]

    def head(self, name: str) -> Pipeline:
        return make_head(name, seed=self.seed, **self.head_settings)

    @cached_property
    def encoder_key(self) -> str:
        """A name that changes with anything the encoder depends on, and with nothing else."""
        rows = self.pretrain_rows.tolist()
        key = digest(sarjax.__version__, self.method.config(), self.seed, self.chips.digest, rows)
        return f"{self.method.name}-pool{len(rows)}-seed{self.seed}-{key}"

    def result_key(self, head: str) -> str:
        """The same, for one head's result."""
        settings = self.head(head)[-1].get_params()
        key = digest(self.encoder_key, self.labelled.tolist(), self.test.tolist(), head, settings)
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
        fold = f", fold {self.columns['fold']}" if "fold" in self.columns else ""
        return f"{self.method_title}, {len(self.labelled)} labels, seed {self.seed}{fold}"


def digest(*values: Any) -> str:
    """A short hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

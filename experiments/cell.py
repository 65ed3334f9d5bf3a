"""A cell: one data set, split, method, seed and settings, with its heads."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

import sarjax
from data_builder import Chips
from data_builder.order import content_order
from experiments.results import variant
from sarjax.classifier.calibrated import SPARE_CHIPS
from sarjax.heads import HeadName, make_head
from sarjax.methods import Method
from sarjax.plugins import Plugin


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
    heads: tuple[HeadName, ...]
    head_settings: dict[str, Any] = field(default_factory=dict)
    pool_has_test_chips: bool = False  # only for a protocol that says so
    columns: dict[str, Any] = field(default_factory=dict)  # what the protocol adds to the cell's rows

    def __post_init__(self) -> None:
        forbidden = self.labelled if self.pool_has_test_chips else np.union1d(self.labelled, self.pool)
        if np.isin(self.test, forbidden).any():
            raise ValueError("a test chip is among the chips to train on")

    @property
    def pixels(self) -> np.ndarray:
        """All the chips, as the method takes them."""
        return self.chips.seen_as(self.method.takes)

    @property
    def groups(self) -> np.ndarray:
        return np.arange(len(self.chips)) if self.chips.groups is None else self.chips.groups

    @property
    def pretrain_rows(self) -> np.ndarray:
        """The chips that the method sees."""
        both = np.union1d(self.pool, self.labelled)
        seen = {"pool": self.pool, "labels": self.labelled, "both": both, "nothing": self.pool[:0]}
        return seen[self.method.learns_from]

    @property
    def pretrain_labels(self) -> np.ndarray:
        """The labels that it sees with them: −1 for the others."""
        rows = self.pretrain_rows
        return np.where(self.method.uses_labels & np.isin(rows, self.labelled), self.chips.labels[rows], -1)

    @cached_property
    def spare(self) -> np.ndarray:
        """The unlabelled chips that calibration sees. Test chips never are, whatever the pool."""
        unlabelled = np.setdiff1d(self.pool, np.r_[self.labelled, self.test])
        return self.in_content_order(unlabelled)[:SPARE_CHIPS]

    def in_content_order(self, rows: np.ndarray) -> np.ndarray:
        """In the order that `sarjax fit` would give these among the cell's training chips."""
        training = np.union1d(self.pool, self.labelled)
        ordered = training[content_order(self.chips.content_keys[training])]
        return ordered[np.isin(ordered, rows)]

    def head(self, name: HeadName) -> Pipeline:
        return make_head(name, seed=self.seed, **self.head_settings)

    def digest_of(self, rows: np.ndarray, labelled: bool = False) -> str:
        return self.chips.digest(rows, self.method.takes, labelled=labelled)

    def _grouping(self, rows: np.ndarray) -> list[int]:
        return np.unique(self.groups[rows], return_inverse=True)[1].tolist()

    @cached_property
    def encoder_key(self) -> str:
        """A name that changes with anything the encoder depends on, and with nothing else."""
        rows = self.pretrain_rows
        seen = (
            self.digest_of(rows),
            self.pretrain_labels.tolist(),
            self._grouping(rows) * self.method.uses_labels,
        )
        key = digest(sarjax.__version__, self.method.config(), self.seed, seen)
        return f"{_in_file_name(self.method.name)}-pool{len(rows)}-seed{self.seed}-{key}"

    @cached_property
    def test_key(self) -> str:
        return digest(self.chips.digest(self.test, labelled=True))

    @cached_property
    def features_key(self) -> str:
        """The same for the test chips' features."""
        return digest(self.encoder_key, self.digest_of(self.test, labelled=True))

    @cached_property
    def _split_key(self) -> str:
        return digest(
            self.digest_of(self.labelled, labelled=True), self.digest_of(self.spare), self.features_key
        )

    def result_key(self, head: HeadName) -> str:
        """The same for one head's result."""
        settings = head.digest if isinstance(head, Plugin) else self.head(head)[-1].get_params()
        key = digest(self._split_key, self._grouping(self.labelled), str(head), settings)
        name = _in_file_name(f"{self.method.name}-{head}")
        return f"{name}-train{len(self.labelled)}-seed{self.seed}-{key}"

    @cached_property
    def split_names(self) -> dict[str, list[str]]:
        """The names of its chips, so that the same draw can be used elsewhere."""
        return {part: self.chips.names[getattr(self, part)].tolist() for part in ("labelled", "pool", "test")}

    @cached_property
    def split_file(self) -> str:
        """Where the workdir keeps those."""
        return f"splits/train{len(self.labelled)}-pool{len(self.pool)}-{digest(self.split_names)}.json"

    def row(self, head: HeadName) -> dict[str, Any]:
        """The columns of `results.csv` that are known before running."""
        names = {
            "dataset": self.source["dataset"],
            "method": self.method.name,
            "head": str(head),
            "seed": self.seed,
        }
        sizes = {"n_train": len(self.labelled), "n_pool": len(self.pool), "n_test": len(self.test)}
        precisions = {
            "method_precision": getattr(self.method, "precision", ""),
            "head_precision": getattr(self.head(head)[-1], "precision", ""),
        }
        return names | sizes | precisions | self.method.columns() | self.columns | {"split": self.split_file}

    @property
    def method_title(self) -> str:
        return variant({"method": self.method.name} | self.method.columns())

    def __str__(self) -> str:
        named = (name for name in ("fold", "check", "level") if self.columns.get(name) is not None)
        where = "".join(f", {name} {self.columns[name]}" for name in named)
        return f"{self.method_title}, {len(self.labelled)} labels, seed {self.seed}{where}"


def _in_file_name(name: str) -> str:
    """A user's module or file as part of a name that the hash beside it makes unique."""
    return re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[-80:]


def digest(*values: Any) -> str:
    """A short hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

"""A run as it is stored in a workdir: all that a report reads."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.files import as_text
from experiments.results import ALL_TASKS, Row, budget, data_title, group, variant
from experiments.workdir import Workdir
from sarjax.methods import METHODS, Method
from sarjax.report.predictions import Predictions


@dataclass(frozen=True)
class StoredRun:
    workdir: Workdir
    folder: Path

    @cached_property
    def about(self) -> dict[str, Any]:
        return self.workdir.read_json(f"runs/{self.folder.name}/run.json")

    @property
    def all_rows(self) -> list[Row]:
        return self.about["rows"]

    @cached_property
    def rows(self) -> list[Row]:
        """The rows under one robustness check, if there are any: the first, which is `none` if it was run."""
        return next(iter(group(self.all_rows, "check", "level").values()))

    @property
    def title(self) -> str:
        return data_title(self.rows[0]["dataset"], self.about["simulated"])

    @cached_property
    def classes(self) -> list[str]:
        return self.result(self.rows[0])["classes"]

    @cached_property
    def fullest(self) -> list[Row]:
        """The rows with the most labels."""
        axis = budget(self.rows)
        most = max(row.get(axis) or 0 for row in self.rows)
        return [row for row in self.rows if (row.get(axis) or 0) == most]

    @cached_property
    def featured(self) -> list[Row]:
        """One row for each method, to show in detail: most labels, first seed and fold, its best head.

        No score takes part in the choice.
        """

        def preference(row: Row) -> tuple[bool, bool]:
            return row.get("tasks", ALL_TASKS) != ALL_TASKS, row["head"] != METHODS.get(
                row["method"], Method
            ).best_head

        return [min(rows, key=preference) for rows in group(self.fullest, "method").values()]

    @cached_property
    def featured_heads(self) -> list[Row]:
        """Every head of the first featured cell."""
        cell = ("method", "tasks", "seed", "fold")
        return group(self.fullest, *cell)[tuple(map(self.featured[0].get, cell))]

    def result(self, row: Row) -> dict[str, Any]:
        return self.workdir.read_json(f"results/{Path(row['predictions']).stem}.json")

    def arrays(self, row: Row, kind: str) -> dict[str, np.ndarray]:
        with np.load(self.workdir.path / self.result(row)[kind]) as stored:
            return dict(stored)

    def encoder_epochs(self, row: Row) -> list[dict[str, float]]:
        if not row["checkpoint"]:  # a user's own method leaves none
            return []
        return self.workdir.read_json(f"{row['checkpoint']}/config.json")["history"]["epochs"]

    def predictions(self, row: Row) -> Predictions:
        with (self.workdir.path / row["predictions"]).open(newline="", encoding="utf-8") as file:
            _, *chips = csv.reader(file)
        index = {as_text(name): i for i, name in enumerate(self.classes)}
        labels, predicted = (np.array([index[chip[column]] for chip in chips]) for column in (1, 2))
        probabilities = np.array([chip[3:] for chip in chips], float)
        return Predictions([chip[0] for chip in chips], labels, predicted, probabilities)


def label(row: Row) -> str:
    return f"{variant(row)}, {row['head']}"

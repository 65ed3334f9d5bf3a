"""`results.csv`, and ways to group and summarise its rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.files import write_csv
from sarjax.metrics import METRICS
from sarjax.transforms import TASKS, describe_tasks

Row = dict[str, Any]
COLUMNS = (
    *("dataset", "method", "head", "k", "shots", "subset", "pool", "seed", "n_train", "n_pool", "n_test"),
    *METRICS,
    *("pretrain_s", "pretrain_steps", "fit_s", "extract_ms", "predict_ms"),
)
ALL_TASKS = describe_tasks(TASKS)
SIMULATED = "SIMULATED chips: these figures are not results"


def data_title(dataset: str, simulated: bool) -> str:
    return f"{dataset} ({SIMULATED})" if simulated else dataset


def write_results(path: Path, rows: Sequence[Row]) -> None:
    """The fixed columns, then each class's AUC, then the experiment's own columns."""
    extra = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in COLUMNS]
    header = [*COLUMNS, *sorted(extra, key=lambda name: not name.startswith("auc_"))]
    write_csv(path, header, ([row.get(name) for name in header] for row in rows))


def group(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    """Rows by their values in `columns`, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.get(column) for column in columns)].append(row)
    return dict(groups)


def spread(rows: Sequence[Row], column: str = "accuracy") -> tuple[float, float]:
    """The mean and the sample standard deviation, which is NaN for one row."""
    values = [row[column] for row in rows]
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def percent(mean: float, deviation: float) -> str:
    return f"{100 * mean:.2f}" + ("" if np.isnan(deviation) else f" ± {100 * deviation:.2f}")


def budget(rows: Sequence[Row]) -> str:
    """The column that says how many labels these rows had."""
    return "shots" if rows[0].get("shots") else "k"


def variant(row: Row) -> str:
    """The method, with its tasks unless it has all nine."""
    return row["method"] if row.get("tasks") in (None, ALL_TASKS) else f"{row['method']} ({row['tasks']})"


def as_text(table: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)

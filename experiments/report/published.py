"""The paper's figures, offered only for rows that follow its protocol on SAMPLE."""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from experiments.results import Row, variant
from sarjax.heads import PAPER_HEADS

_FOLDER = Path(__file__).parent.parent / "published"


@cache
def _table(name: str) -> list[dict[str, str]]:
    with (_FOLDER / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def published_accuracy(row: Row) -> float | None:
    """The paper's accuracy for this row's method, head and k, or in cross-validation."""
    method = variant(row)
    crossval = "fold" in row
    if not row["paper_protocol"]:
        return None
    if method == "pretext":
        found = [r for r in _table("crossval" if crossval else "ksweep") if r["head"] == row["head"]]
    else:
        found = _table("simclr") if (method, row["head"], crossval) == ("simclr", "linear", False) else []
    return next((float(r["accuracy"]) for r in found if crossval or float(r["k"]) == row["k"]), None)


def published_ablation(rows: Sequence[Row]) -> float | None:
    """Table 5's mean for these rows' tasks, which is over the paper's 16 heads at k = 1."""
    first = rows[0]
    if not (
        first["paper_protocol"] and first["k"] == 1 and {row["head"] for row in rows} == set(PAPER_HEADS)
    ):
        return None
    return next(
        (float(r["mean_accuracy"]) for r in _table("ablation") if r["tasks"] == first.get("tasks")), None
    )

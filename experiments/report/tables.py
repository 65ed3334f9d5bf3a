"""The report's tables."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from data_builder.paths import some
from experiments.report.comparison import comparisons
from experiments.report.published import published_ablation, published_accuracy
from experiments.report.stored import StoredRun, label
from experiments.results import Row, budget, group, percent, spread, variant
from sarjax.metrics import METRICS
from sarjax.report.table import Table


def _table(name: str, title: str, records: Sequence[dict[str, str]]) -> Table:
    """A table of the records' fields, less those that are empty throughout."""
    header = [field for field in records[0] if any(record[field] for record in records)]
    return Table(name, title, [header, *([record[field] for field in header] for record in records)])


def _span(rows: Sequence[Row], column: str) -> str:
    return "–".join(map(str, sorted({pick(row[column] for row in rows) for pick in (min, max)})))


def _setting(rows: Sequence[Row]) -> dict[str, str]:
    axis = budget(rows)
    sizes = {"n_train": _span(rows, "n_train"), "n_pool": _span(rows, "n_pool")}
    check = {name: "" if rows[0].get(name) is None else str(rows[0][name]) for name in ("check", "level")}
    return {axis: str(rows[0].get(axis) or ""), **check, **sizes, "method": variant(rows[0])}


def _repeats(rows: Sequence[Row]) -> dict[str, str]:
    return {
        f"{name}s": str(len({row[name] for row in rows if name in row}) or "") for name in ("seed", "fold")
    }


def _notes(rows: Sequence[Row]) -> str:
    return "; ".join(sorted({row["note"] for row in rows} - {""}))


def _paper(accuracy: float | None) -> str:
    return "" if accuracy is None else f"{100 * accuracy:.2f}"


def _repeated(rows: Sequence[Row]) -> Iterator[tuple[dict[str, str], list[Row]]]:
    """The rows that differ only in seed and fold, with the columns that name them."""
    axis = budget(rows)
    groups = group(rows, axis, "check", "level", "method", "tasks", "head").values()
    for members in sorted(groups, key=lambda members: members[0].get(axis) or 0):
        yield _setting(members) | {"head": members[0]["head"]}, members


def confidence_interval(rows: Sequence[Row]) -> tuple[float, float]:
    """Student's 95% interval of the mean accuracy over folds. More seeds do not narrow it: same chips."""
    mean, deviation = spread(rows)
    folds = len({row["fold"] for row in rows})
    half = stats.t.ppf(0.975, folds - 1) * deviation / np.sqrt(folds)
    return max(0, mean - half), min(1, mean + half)


def _interval(rows: Sequence[Row]) -> Sequence[float]:
    """Over folds if there are any; otherwise the mean of each result's, which is over its test chips."""
    if len(group(rows, "fold")) > 1:
        return confidence_interval(rows)
    return [spread(rows, end)[0] for end in ("accuracy_low", "accuracy_high") if end in rows[0]]


def _percent(rows: Sequence[Row], column: str) -> str:
    """Empty for a column that these results lack, or that is not defined for their test chips."""
    return "" if np.isnan(rows[0].get(column, np.nan)) else percent(*spread(rows, column))


def alerts(rows: Sequence[Row]) -> list[str]:
    """One line that names each setting that does no better than always answering the commonest class."""
    poor = [
        f"{label(members[0])} with {record['n_train']} labels"
        for record, members in _repeated(rows)
        if "majority_accuracy" in members[0]
        and not record["check"].replace("none", "")
        and spread(members)[0] <= spread(members, "majority_accuracy")[0] < 1
    ]
    return [f"No better than always answering the commonest class: {some(poor, '; ')}."] if poor else []


def summary(rows: Sequence[Row]) -> Table:
    records = []
    for record, members in _repeated(rows):
        record |= _repeats(members) | {"accuracy %": percent(*spread(members))}
        record |= {"95% interval": "–".join(f"{100 * end:.2f}" for end in _interval(members))}
        record |= {"balanced %": _percent(members, "balanced_accuracy")}
        record |= {"commonest class %": _percent(members, "majority_accuracy").split(" ±")[0]}
        record |= {"unknown %": _percent(members, "unknown").split(" ±")[0]}
        record |= {"paper %": _paper(published_accuracy(members[0]))}
        record |= {"F1 %": percent(*spread(members, "f1")), "AUC %": percent(*spread(members, "roc_auc"))}
        records.append(record | {"pretrain_on": members[0].get("pretrain_on", ""), "note": _notes(members)})
    return _table("summary", "Accuracy: mean ± standard deviation", records)


def ranked(rows: Sequence[Row]) -> list[list[Row]]:
    """The rows of each task combination and control, best mean accuracy first."""
    return sorted(group(rows, "method", "tasks").values(), key=lambda members: -spread(members)[0])


def ranking(rows: Sequence[Row]) -> Table:
    records = []
    for level in group(rows, budget(rows)).values():
        rank = 0
        for members in ranked(level):
            tasks = members[0].get("tasks", "")
            rank += bool(tasks)
            means = [{"accuracy": spread(heads)[0]} for heads in group(members, "seed").values()]
            record = {"rank": str(rank) if tasks else "control", **_setting(members)}
            record |= {
                "method": members[0]["method"],
                "tasks": tasks,
                "heads": str(len(group(members, "head"))),
            }
            record |= _repeats(members) | {"accuracy %": percent(*spread(means))}
            records.append(record | {"paper %": _paper(published_ablation(members)), "note": _notes(members)})
    return _table("ablation", "Task combinations, by mean over heads (± over seeds)", records)


def headline(experiment: str, rows: Sequence[Row]) -> Table:
    return ranking(rows) if experiment == "ablation" else summary(rows)


def all_tables(run: StoredRun) -> Iterator[Table]:
    rows = run.rows
    axis = budget(run.rows)
    if run.about["experiment"] == "ablation":
        yield ranking(rows)
    yield summary(run.all_rows)
    yield from comparisons(run)

    levels = sorted(group(rows, axis).items(), key=lambda item: item[0][0] or 0)
    if len(levels) > 1:
        names = dict.fromkeys(map(label, rows), "")
        wide = [
            {axis: str(level), "n_pool": _span(members, "n_pool")}
            | names
            | {label(seeds[0]): percent(*spread(seeds)) for _, seeds in _repeated(members)}
            for (level,), members in levels
        ]
        yield _table("accuracy", f"Accuracy (%) by {axis} and head", wide)

    aucs = [f"auc_{name}" for name in run.classes]
    serials = [column for column in rows[0] if column.startswith("accuracy_of_")]
    for name, title, columns in (
        ("metrics", "Every metric (%)", METRICS),
        ("class_recall", "Recall by class (%)", [f"recall_{name}" for name in run.classes]),
        ("class_auc", "AUC by class (%)", aucs),
        ("serials", "Accuracy by serial (%)", serials),
    ):
        if columns:
            records = [r | {c: _percent(m, c) for c in columns} for r, m in _repeated(run.all_rows)]
            yield _table(name, title, records)
    times = ("pretrain_s", "pretrain_steps", "fit_s", "extract_ms", "predict_ms")
    timings = [
        r | {c: f"{spread(m, c)[0]:.{0 if 'steps' in c else 3}f}" for c in times} for r, m in _repeated(rows)
    ]
    yield _table("timings", "Mean timings: seconds, compiling included, and milliseconds a chip", timings)

    counts = {f"{axis} = {n}" if n else "train": run.result(m[0])["labelled_counts"] for (n,), m in levels}
    counts["test"] = np.bincount(run.predictions(rows[0]).labels, minlength=len(run.classes)).tolist()
    body = [[name, *map(str, numbers), str(sum(numbers))] for name, numbers in counts.items()]
    yield Table("chips", "Chips of each class", [["split", *run.classes, "total"], *body])

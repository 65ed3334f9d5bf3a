"""Tables for a paper: a row a method, a column a setting, and the best of each column in bold."""

from collections.abc import Iterator, Mapping, Sequence

from experiments.report.stored import StoredRun, label
from experiments.results import Row, budget, group, percent, spread, variant
from sarjax.report.table import Table

NO_BEST = ("clutter_only",)  # where a higher figure is no better


def comparisons(run: StoredRun) -> Iterator[Table]:
    axis = budget(run.rows)
    levels = sorted(group(run.rows, axis).items(), key=lambda item: item[0][0] or 0)
    by_labels = {_budget_title(axis, level): rows for (level,), rows in levels}
    yield comparison("comparison", "Accuracy (%)", by_labels, "accuracy")
    if "balanced_accuracy" in run.rows[0]:
        yield comparison("comparison_balanced", "Balanced accuracy (%)", by_labels, "balanced_accuracy")

    fullest = [row for row in run.all_rows if row.get(axis) == run.fullest[0].get(axis)]
    if len(checks := group(fullest, "check", "level")) > 1:
        by_check = {_check_title(*key): rows for key, rows in checks.items()}
        yield comparison("comparison_checks", "Accuracy (%) under each check", by_check, "accuracy")


def comparison(name: str, title: str, columns: Mapping[str, Sequence[Row]], metric: str) -> Table:
    """Heads are named only where a method has several."""
    everything = [row for rows in columns.values() for row in rows]
    one_head = len(group(everything, "method", "tasks")) == len(group(everything, "method", "tasks", "head"))
    named = variant if one_head else label
    methods = list(dict.fromkeys(map(named, everything)))
    cells = [["method"], *([method] for method in methods)]
    best = set()
    for column, (heading, rows) in enumerate(columns.items(), 1):
        found = group(rows, "method", "tasks", "head").values()
        figures = {named(members[0]): spread(members, metric) for members in found}
        cells[0].append(heading)
        highest = max(round(mean, 4) for mean, _ in figures.values())
        for row, method in enumerate(methods, 1):
            cells[row].append(percent(*figures[method]) if method in figures else "")
            if method in figures and round(figures[method][0], 4) == highest:
                best |= set() if rows[0].get("check") in NO_BEST else {(row, column)}
    return Table(name, f"{title}: mean ± standard deviation, with the best in bold", cells, best)


def _budget_title(axis: str, level: float | None) -> str:
    if level is None:
        return "all folds"
    return f"{level}-shot" if axis == "shots" else f"k = {level:g}"


def _check_title(check: str, level: object) -> str:
    return (
        "as is" if check == "none" else f"{check.replace('_', ' ')} {'' if level is None else level}".strip()
    )

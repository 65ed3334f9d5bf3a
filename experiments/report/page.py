"""A run's page."""

from collections.abc import Sequence
from html import escape

from experiments.report import tables
from experiments.report.stored import StoredRun
from experiments.results import SIMULATED
from sarjax.report import page


def render(run: StoredRun, sections: Sequence[tuple[str, str]]) -> str:
    about = run.about
    first = run.rows[0]
    alerts = [SIMULATED] * about["simulated"] + tables.alerts(run.all_rows) + about["failures"]
    if len(run.all_rows) < about["expected"]:
        alerts.append(f"Incomplete: {len(run.all_rows)} of {about['expected']} results.")
    if first.get("pretrain_on") == "all":
        alerts.append("Pretraining saw the test folds without their labels, as in the paper's protocol.")
    flags = (run.folder / "flags.txt").read_text(encoding="utf-8")
    software = ", ".join(f"{name} {version}" for name, version in about["versions"].items())
    sections = [*sections, ("Flags and versions", f"<pre>{escape(flags)}</pre><p>{escape(software)}</p>")]
    counts = f"{len(run.all_rows)} results, {len(run.classes)} classes, {first['n_test']} test chips."
    return page.render(f"sarjax {about['experiment']} on {first['dataset']}", counts, alerts, sections)

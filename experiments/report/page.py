"""The report's HTML: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from html import escape

from experiments.report.drawing import Plate
from experiments.report.stored import StoredRun
from experiments.report.tables import Table
from experiments.results import SIMULATED

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white; max-width: 72rem;
       margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { font-size: 1.15rem; margin: 2rem 0 .3rem } p { margin: .3rem 0; color: #4a5666 }
nav a { margin-right: 1rem; white-space: nowrap; color: #1f63a8 } img { max-width: 100% }
.alert { background: #fff1d6; color: #5c3b00; padding: .6rem 1rem; font-weight: 600 }
.table { overflow: auto; max-height: 42rem } pre { background: #f3f5f8; padding: 1rem; overflow: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: left; white-space: nowrap }
th { position: sticky; top: 0; background: #e4e9f0 } tr:nth-child(odd) td { background: #f6f8fa }
"""


def figure_section(plate: Plate, png: bytes) -> tuple[str, str]:
    source, width = base64.b64encode(png).decode(), round(100 * plate.figure.get_figwidth())
    image = f'<img alt="{escape(plate.title)}" width="{width}" src="data:image/png;base64,{source}">'
    return plate.title, f"<p>{escape(plate.caption)}</p>{image}"


def table_section(table: Table) -> tuple[str, str]:
    rows = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(table.cells)], table.cells, strict=False)
    )
    return table.title, f'<div class="table"><table>{"".join(rows)}</table></div>'


def render(run: StoredRun, sections: Sequence[tuple[str, str]]) -> str:
    about, first = run.about, run.rows[0]
    alerts = [SIMULATED] * about["simulated"] + about["failures"]
    if len(run.rows) < about["expected"]:
        alerts.append(f"Incomplete: {len(run.rows)} of {about['expected']} results.")
    if first.get("pretrain_on") == "all":
        alerts.append("Pretraining saw the test folds without their labels, as in the paper's protocol.")
    flags = (run.folder / "flags.txt").read_text(encoding="utf-8")
    software = ", ".join(f"{name} {version}" for name, version in about["versions"].items())
    sections = [*sections, ("Flags and versions", f"<pre>{escape(flags)}</pre><p>{escape(software)}</p>")]
    title = escape(f"sarjax {about['experiment']} on {first['dataset']}")
    links = " ".join(
        f'<a href="#s{i}">{escape(name.split(":")[0])}</a>' for i, (name, _) in enumerate(sections)
    )
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        f"<p>{len(run.rows)} results, {len(run.classes)} classes, {first['n_test']} test chips.</p>",
        *(f'<p class="alert">{escape(alert)}</p>' for alert in alerts),
        f"<nav>{links}</nav>",
        *(f'<h2 id="s{i}">{escape(name)}</h2>{body}' for i, (name, body) in enumerate(sections)),
    ]
    return "\n".join([*parts, "</html>\n"])

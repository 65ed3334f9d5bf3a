"""One self-contained report for a run, built from its stored results alone."""

from pathlib import Path

import matplotlib

from data_builder.files import replacing, write_text
from experiments.report.details import details
from experiments.report.overview import overview, timings
from experiments.report.page import render
from experiments.report.stored import StoredRun
from experiments.report.tables import all_tables
from experiments.workdir import Workdir
from sarjax.report import page
from sarjax.report.drawing import STYLE


def write_report(workdir: Workdir, folder: Path) -> None:
    """Write `report.html`, `accuracy.png`, `figures/` and `tables/` into a run's folder."""
    run = StoredRun(workdir, folder)
    figures: list[tuple[str, str]] = []
    with matplotlib.rc_context(STYLE):
        for drawn in (*overview(run), *details(run), timings(run)):
            drawn.figure.suptitle(run.title, size=9, color="0.35")
            png = drawn.png()
            drawn.figure.set_layout_engine("none")  # laid out already
            with replacing(folder / "figures" / f"{drawn.name}.pdf", "wb") as file:
                drawn.figure.savefig(file, format="pdf", dpi=200, metadata={"CreationDate": None})
            if not figures:
                with replacing(folder / "accuracy.png", "wb") as file:
                    file.write(png)
            figures.append(page.figure_section(drawn, png))
    tables = []
    for table in all_tables(run):
        table.save(folder / "tables", run.title)
        tables.append(page.table_section(table))
    write_text(folder / "report.html", render(run, [figures[0], tables[0], *figures[1:], *tables[1:]]))

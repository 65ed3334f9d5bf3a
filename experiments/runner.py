"""The one runner: it executes any experiment's cells, resumes, and keeps the results."""

import traceback
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from experiments.cell import Cell, digest
from experiments.execute import Encoded, classify, encode
from experiments.files import write_json, write_text
from experiments.progress import Progress
from experiments.results import Row, variant, write_results
from experiments.workdir import Workdir, versions
from sarjax.training.loop import History

Jobs = dict[str, tuple[Cell, str]]  # a result's key to its cell and head


class Run:
    """One command's cells in a locked workdir."""

    def __init__(self, experiment: str, cells: Sequence[Cell], workdir: Workdir, flags: str) -> None:
        self.workdir = workdir
        self.failures: list[str] = []
        self._jobs = [(cell.result_key(head), cell, head) for cell in cells for head in cell.heads]
        self._results = {key: result for key, _, _ in self._jobs if (result := workdir.result(key))}
        self._about: dict[str, Any] = {"experiment": experiment, "simulated": cells[0].chips.simulated}
        identity = digest([(key, cell.row(head)) for key, cell, head in self._jobs])
        self.folder = workdir.path / "runs" / f"{experiment}-{identity}"
        write_text(self.folder / "flags.txt", flags)
        for earlier in self.folder.glob("failure-*.txt"):  # those jobs are about to be tried again
            earlier.unlink()

    @property
    def rows(self) -> list[Row]:
        """The finished results, in the order of the cells."""
        done = ((self._results[key], cell, head) for key, cell, head in self._jobs if key in self._results)
        return [cell.row(head) | result["columns"] for result, cell, head in done]

    def execute(self) -> None:
        """Do what is not stored yet, each encoder once. A job that fails is reported, and the rest go on."""
        by_encoder: dict[str, Jobs] = defaultdict(dict)
        for key, cell, head in self._jobs:
            if key not in self._results:
                by_encoder[cell.encoder_key][key] = cell, head
        groups = [(next(iter(jobs.values()))[0], jobs) for jobs in by_encoder.values()]
        sizes = [(cell.method.name, self._encoder_size(cell)) for cell, _ in groups]
        sizes += [(head, len(cell.labelled)) for _, jobs in groups for cell, head in jobs.values()]
        progress = Progress(sizes)
        self._record()
        for first, jobs in groups:
            encoded = self._encode(first, progress)
            for key, (cell, head) in jobs.items():
                self._classify(key, cell, head, encoded, progress)
                self._record()

    def _encoder_size(self, cell: Cell) -> int:
        stored = self.workdir.encoder(cell.encoder_key).exists()
        return 0 if stored else len(cell.pretrain_rows) * getattr(cell.method, "epochs", 0)

    def _encode(self, cell: Cell, progress: Progress) -> Encoded | None:
        kind, chips, left = cell.method.name, len(cell.pretrain_rows), self._encoder_size(cell)
        title = f"{variant(cell.row(''))} encoder, seed {cell.seed}" + (f", {chips} chips" if chips else "")

        def on_epoch(history: History) -> None:
            nonlocal left
            left -= chips
            progress.advance(kind, chips, f"{title}: {history}")

        try:
            encoded, message = encode(cell, self.workdir, on_epoch), f"{title}: ready"
        except Exception as error:
            encoded, message = None, self._fail(title, error)
        progress.finish(kind, 0, message, unneeded=left)
        return encoded

    def _classify(self, key: str, cell: Cell, head: str, encoded: Encoded | None, progress: Progress) -> None:
        title, size = f"{head} on {cell}", len(cell.labelled)
        if encoded is None:
            return progress.finish(head, 0, f"{title}: not run, for want of its encoder", unneeded=size)
        try:
            self._results[key] = classify(
                cell, head, encoded, self.workdir, lambda history: progress.tell(f"{title}: {history}")
            )
        except Exception as error:
            return progress.finish(head, 0, self._fail(title, error), unneeded=size)
        progress.finish(head, size, f"{title}: accuracy {self._results[key]['columns']['accuracy']:.1%}")

    def _fail(self, title: str, error: Exception) -> str:
        self.failures.append(f"{title} failed: {type(error).__name__}: {error}")
        write_text(self.folder / f"failure-{len(self.failures)}.txt", f"{title}\n{traceback.format_exc()}")
        return self.failures[-1]

    def _record(self) -> None:
        rows = self.rows
        write_results(self.folder / "results.csv", rows)
        state = {"versions": versions(), "expected": len(self._jobs), "failures": self.failures, "rows": rows}
        write_json(self.folder / "run.json", self._about | {"name": self.folder.name} | state)
        self.workdir.publish(self.folder)

"""The one runner: it executes any experiment's cells, resumes, and keeps the results."""

import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from data_builder.files import write_json, write_text
from experiments.cell import Cell, digest
from experiments.execute import Encoded, classify, encode
from experiments.progress import Job, Progress
from experiments.results import Row, write_results
from experiments.workdir import Workdir, versions
from sarjax.training.loop import History


class Run:
    """One command's cells in a locked workdir."""

    def __init__(self, experiment: str, cells: Sequence[Cell], workdir: Workdir, flags: str) -> None:
        self.workdir = workdir
        self.failures: list[str] = []
        self._record_due = 0.0
        self._wanted = [(cell.result_key(head), cell, head) for cell in cells for head in cell.heads]
        self._results = {key: result for key, _, _ in self._wanted if (result := workdir.result(key))}
        self._about: dict[str, Any] = {"experiment": experiment, "simulated": cells[0].chips.simulated}
        identity = digest([(key, cell.row(head)) for key, cell, head in self._wanted])
        self.folder = workdir.path / "runs" / f"{experiment}-{identity}"
        write_text(self.folder / "flags.txt", flags)
        for earlier in self.folder.glob("failure-*.txt"):  # those jobs are about to be tried again
            earlier.unlink()

    @property
    def rows(self) -> list[Row]:
        """The finished results, in the order of the cells."""
        done = ((self._results[key], cell, head) for key, cell, head in self._wanted if key in self._results)
        return [cell.row(head) | result["columns"] for result, cell, head in done]

    def execute(self) -> None:
        """Do what is not stored yet, each encoder once. A job that fails is reported, and the rest go on."""
        by_encoder: dict[str, dict[str, tuple[Cell, str]]] = defaultdict(dict)
        for key, cell, head in self._wanted:
            if key not in self._results:
                by_encoder[cell.encoder_key][key] = cell, head
        groups = [list(wanted.values()) for wanted in by_encoder.values()]
        progress = Progress(
            [self._encoder_job(group[0][0]) for group in groups]
            + [_head_job(cell, head) for group in groups for cell, head in group]
        )
        self._record()
        try:
            for group in groups:
                self._execute_group(group, progress)
        finally:
            self._record()

    def _execute_group(self, group: Sequence[tuple[Cell, str]], progress: Progress) -> None:
        cells = [cell for cell, _ in group]
        encoded = self._attempt(self._encoder_job(cells[0]), partial(encode, cells, self.workdir), progress)
        for cell, head in group:
            job = _head_job(cell, head)
            if encoded is None:
                progress.finish(job, "not run, for want of its encoder", failed=True)
            elif result := self._attempt(job, partial(classify, cell, head, encoded, self.workdir), progress):
                self._results[cell.result_key(head)] = result
            if time.monotonic() >= self._record_due:
                self._record()

    def _encoder_job(self, cell: Cell) -> Job:
        chips = len(cell.pretrain_rows)
        title = f"{cell.method_title} encoder, seed {cell.seed}" + (f", {chips} chips" if chips else "")
        to_train = 0 if self.workdir.encoder(cell.encoder_key).exists() else chips
        return Job(title, cell.method.name, to_train, getattr(cell.method, "epochs", 1))

    def _attempt(self, job: Job, work: Callable[[Callable[[History], None]], Any], progress: Progress) -> Any:
        """The outcome of `work`, or None if it failed."""
        try:
            outcome = work(lambda history: progress.epoch(job, str(history)))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self.failures.append(f"{job.title} failed: {cause}")
            write_text(
                self.folder / f"failure-{len(self.failures)}.txt", f"{job.title}\n{traceback.format_exc()}"
            )
            progress.finish(job, f"failed: {cause}", failed=True)
            return None
        progress.finish(
            job, "ready" if isinstance(outcome, Encoded) else f"accuracy {outcome['columns']['accuracy']:.1%}"
        )
        return outcome

    def _record(self) -> None:
        """Write the run's table. Each result is stored already, so this may take only a share of the time."""
        started, rows = time.monotonic(), self.rows
        write_results(self.folder / "results.csv", rows)
        state = {
            "versions": versions(),
            "expected": len(self._wanted),
            "failures": self.failures,
            "rows": rows,
        }
        write_json(self.folder / "run.json", self._about | {"name": self.folder.name} | state)
        self.workdir.publish(self.folder)
        self._record_due = started + 20 * (time.monotonic() - started)


def _head_job(cell: Cell, head: str) -> Job:
    return Job(f"{head} on {cell}", head, len(cell.labelled), getattr(cell.head(head)[-1], "epochs", 1))

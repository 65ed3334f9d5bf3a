"""The one runner: it executes any experiment's cells, resumes, and keeps the results."""

import time
from collections import Counter
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

from data_builder.files import write_json, write_text
from experiments.cell import Cell, digest
from experiments.jobs import Job
from experiments.progress import Progress, Size
from experiments.results import Row, write_results
from experiments.waves import Wave, arrange
from experiments.workdir import Workdir, versions
from experiments.workers import Outcome, Workers
from sarjax.training.loop import History


class ExperimentRun:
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
        for cell in cells:
            if not (workdir.path / cell.split_file).exists():
                write_json(workdir.path / cell.split_file, cell.split_names)
        for earlier in self.folder.glob("failure-*.txt"):  # those jobs are about to be tried again
            earlier.unlink()

    @property
    def rows(self) -> list[Row]:
        """The finished results, in the order of the cells."""
        done = ((self._results[key], cell, head) for key, cell, head in self._wanted if key in self._results)
        return [cell.row(head) | result["columns"] for result, cell, head in done]

    def execute(self, workers: Workers, together: int | None = None) -> None:
        """Do what is not stored yet, each encoder once. A job that fails is reported, and the rest go on."""
        missing = [(cell, head) for key, cell, head in self._wanted if key not in self._results]
        try:
            self._record()
            self._execute(arrange(missing, together or workers.together), workers)
        finally:
            workers.close()
            self.workdir.clear_scratch()
            self._record()

    def _execute(self, waves: Sequence[Wave], workers: Workers) -> None:
        jobs = [job for wave in waves for batch in (wave.encoders, *wave.heads) for job in batch]
        progress = Progress({job: self._size(job) for job in jobs})
        readers = Counter(job.features for job in jobs)  # features are deleted after their last job
        awaited = [set(wave.encoders) for wave in waves]
        lost: set[str] = set()  # the features of encoders that failed
        running: dict[Any, tuple[int, list[Job]]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()

        def on_epoch(job: Job, history: History, seconds: float) -> None:
            progress.epoch(job, str(history), seconds)

        def submit(rank: int, batch: list[Job]) -> None:
            future = workers.submit(batch, rank, on_epoch)
            running[future] = rank, batch
            future.add_done_callback(finished.put)

        def submit_heads(rank: int) -> None:
            for heads in waves[rank].heads:
                for job in (job for job in heads if job.features in lost):
                    progress.finish(job, "not run, for want of its encoder")
                if ready := [job for job in heads if job.features not in lost]:
                    submit(rank, ready)

        for rank, wave in enumerate(waves):
            for job in wave.encoders:
                submit(rank, [job])
        while running:
            rank, batch = running.pop(future := finished.get())
            try:
                outcomes = future.result()
            except Exception as error:  # such as a job that killed every worker it was given to
                outcomes = [Outcome.failure(error)] * len(batch)
            for job, outcome in zip(batch, outcomes, strict=True):
                self._settle(job, outcome, progress)
                readers[job.features] -= 1
                if not readers[job.features]:
                    self.workdir.clear_scratch(job.features)
                if not job.head:
                    awaited[rank].remove(job)
                    if outcome.error:
                        lost.add(job.features)
                    if not awaited[rank]:
                        submit_heads(rank)
            if time.monotonic() >= self._record_due:
                self._record()

    def _size(self, job: Job) -> Size:
        cell = job.cell
        if job.head:
            return Size(str(job.head), len(cell.labelled), getattr(cell.head(job.head)[-1], "epochs", 1))
        to_train = 0 if self.workdir.encoder(job.key).exists() else len(cell.pretrain_rows)
        return Size(cell.method.name, to_train, getattr(cell.method, "epochs", 1))

    def _settle(self, job: Job, outcome: Outcome, progress: Progress) -> None:
        message = "ready"
        if outcome.error:
            message = f"failed: {outcome.error}"
            self.failures.append(f"{job} {message}")
            write_text(self.folder / f"failure-{len(self.failures)}.txt", f"{job}\n{outcome.traceback}")
        elif outcome.result:
            self._results[job.key] = outcome.result
            message = f"accuracy {outcome.result['columns']['accuracy']:.1%}"
        progress.finish(job, message, outcome.seconds)

    def _record(self) -> None:
        """Write the run's table. Each result is stored already, so this may take only a share of the time."""
        started = time.monotonic()
        rows = self.rows
        write_results(self.folder / "results.csv", rows)
        devices = sorted({result["versions"]["device"] for result in self._results.values()})
        state = {
            "versions": versions() | {"device": ", ".join(devices)},
            "expected": len(self._wanted),
            "failures": self.failures,
            "rows": rows,
        }
        write_json(self.folder / "run.json", self._about | {"name": self.folder.name} | state)
        self.workdir.publish(self.folder)
        self._record_due = started + 20 * (time.monotonic() - started)

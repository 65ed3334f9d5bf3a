"""Running jobs on a Dask cluster. Chips, features and results all pass through the shared workdir."""

import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

import sarjax
from data_builder import Chips
from data_builder.files import replacing
from experiments.cli import UsageError, blame
from experiments.jobs import Job
from experiments.workdir import Workdir
from experiments.workers import OnEpoch, Outcome, best_together, perform
from sarjax import runtime


class ClusterWorkers:
    """The workers of the scheduler at `address`, including those that join later."""

    def __init__(self, address: str, workdir: Workdir, chips: Chips, data_parallel: bool = False) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise UsageError("--scheduler needs Dask: pip install 'sarjax[cluster]'") from error
        self._workdir = Workdir(workdir.path.absolute())
        self._data_parallel = data_parallel
        self._chips = self._workdir.scratch / f"chips-{uuid4().hex}.npz"
        with blame(f"scheduler={address}", Exception):  # workers' errors come back as they were raised
            self._client = Client(address, set_as_default=False)
            try:
                with replacing(self._chips, "wb") as file:
                    arrays = {field.name: getattr(chips, field.name) for field in fields(chips)}
                    arrays = {name: values for name, values in arrays.items() if values is not None}
                    arrays["views"] = np.array(list(chips.views), str)  # their names; their pixels follow
                    np.savez(file, *chips.views.values(), **arrays)
                if not self._client.nthreads():
                    print(f"Waiting for a worker to join {address}", file=sys.stderr)
                    self._client.wait_for_workers(1)
                answers = self._client.run(_ready, self._chips, sarjax.__version__)
            except BaseException:
                self.close()
                raise
        self.together = min(answers.values(), default=1)

    def submit(self, batch: Sequence[Job], rank: int, on_epoch: OnEpoch) -> Any:
        no_chips: Any = None
        light = [replace(job, cell=replace(job.cell, chips=no_chips)) for job in batch]
        arguments = light, self._chips, sarjax.__version__, self._workdir, self._data_parallel
        return self._client.submit(_perform, *arguments, key=f"{batch[0].key}-{uuid4().hex}", priority=-rank)

    def close(self) -> None:
        self._client.close()


def _ready(chips: Path, version: str) -> int:
    """On a worker: check that it can take part, and say how many runs it would train as one."""
    if version != sarjax.__version__:
        raise ValueError(f"a worker has sarjax {sarjax.__version__}, and this command has {version}")
    if not chips.exists():
        raise ValueError(f"a worker cannot see {chips}; every machine must share the workdir at one path")
    runtime.configure()
    return best_together()


@lru_cache(1)
def _read_chips(path: Path) -> Chips:
    with np.load(path) as stored:
        views = {str(name): stored[f"arr_{i}"] for i, name in enumerate(stored["views"])}
        known = {field.name: stored[field.name] for field in fields(Chips) if field.name in stored}
        chips = replace(Chips(**known), views=views)
    return replace(chips, classes=tuple(map(str, chips.classes)), simulated=bool(chips.simulated))


def _perform(
    batch: Sequence[Job], chips: Path, version: str, workdir: Workdir, data_parallel: bool
) -> list[Outcome]:
    _ready(chips, version)
    whole = [replace(job, cell=replace(job.cell, chips=_read_chips(chips))) for job in batch]
    return perform(whole, workdir, data_parallel)

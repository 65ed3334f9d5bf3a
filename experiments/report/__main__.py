"""Rebuild a run's report, figures and tables from its stored results. No data set is needed."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from experiments import cli
from experiments.report import write_report
from experiments.workdir import Workdir, WorkdirError


def rebuild(values: Any) -> int:
    workdir = Workdir(Path(values.workdir or "").expanduser())
    if not values.workdir or not (workdir.path / "run.json").exists():
        raise cli.UsageError(f"--workdir={values.workdir or ''} holds no run of an experiment")
    with cli.blame(None, WorkdirError, OSError), workdir.locked():
        latest = workdir.read_json("run.json")["name"]
        folder = workdir.path / "runs" / Path(values.run or latest).name
        if not workdir.read_json(f"runs/{folder.name}/run.json")["rows"]:
            raise cli.UsageError(f"{folder} has no finished result yet")
        write_report(workdir, folder)
        if folder.name == latest:
            workdir.publish(folder)
    print(f"Report: {(workdir.path if folder.name == latest else folder) / 'report.html'}")
    return 0


def main(argv: Sequence[str]) -> int:
    values = flags.FlagValues()
    flags.DEFINE_string("workdir", None, "An experiment's workdir.", values)
    flags.DEFINE_string("run", None, "A folder in WORKDIR/runs. Left out: the latest run.", values)
    return cli.main(__doc__, values, rebuild, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

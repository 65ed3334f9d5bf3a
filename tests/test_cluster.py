"""A real Dask scheduler and two worker processes, all bound to 127.0.0.1."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import jax
import pytest
from conftest import ROOT, make_chips, read_csv, write_chips

from experiments import cluster, ksweep

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
config = pytest.importorskip("dask.config")
pytestmark = pytest.mark.usefixtures("no_report")


def until(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The scheduler's address, and the workers' processes."""
    folder = tmp_path_factory.mktemp("dask")
    local = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *local, f"--scheduler-file={folder}/address"]
            process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, env=environment))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port=0")
        workers = [start("worker", "--nthreads=1", "--no-nanny", "--memory-limit=0") for _ in range(2)]
        until(lambda: (folder / "address").exists() and (folder / "address").stat().st_size)
        address = json.loads((folder / "address").read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        assert address.startswith("tcp://127.0.0.1:")
        yield address, workers


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chips")
    for name, seed in (("train", 1), ("test", 2)):
        chips = make_chips(6, seed)
        write_chips(folder / name, chips.pixels, chips.labels)
    data = ["--dataset=folder", f"--data_dir={folder}", "--k=0.5,1", "--seeds=0,1"]
    return [*data, "--methods=pixels", "--heads=svm,linear,random_forest", "--head_epochs=3"]


def predictions(workdir):
    return [read_csv(workdir / row["predictions"]) for row in read_csv(workdir / "results.csv")]


def stored(workdir):
    """Each finished result, with what would change if it were written again."""
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in workdir.glob("results/*.json")
    }


@pytest.mark.slow
def test_results_equal_the_local_runs(dask, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are in another folder
    assert ksweep.main([*flags, "--workdir=local"]) == 0
    monkeypatch.setattr("experiments.jobs.Job.run", None)  # nothing may run here
    assert ksweep.main([*flags, "--workdir=remote", f"--scheduler={dask[0]}"]) == 0
    assert len(predictions(tmp_path / "remote")) == 12
    if jax.default_backend() == "cpu":
        assert predictions(tmp_path / "remote") == predictions(tmp_path / "local")
    assert not list(tmp_path.glob("remote/unfinished/*"))


def test_a_users_own_method_and_head_run_on_the_workers(dask, flags, tmp_path, monkeypatch):
    own = ["--methods=test_plugins:Spy", "--heads=sklearn.svm:SVC", "--k=1", "--seeds=0"]
    assert ksweep.main([*flags, *own, f"--workdir={tmp_path}/local"]) == 0
    monkeypatch.setattr("experiments.jobs.Job.run", None)  # nothing may run here
    assert ksweep.main([*flags, *own, f"--workdir={tmp_path}/remote", f"--scheduler={dask[0]}"]) == 0
    assert predictions(tmp_path / "remote") == predictions(tmp_path / "local")


def test_a_worker_that_cannot_take_part_is_named_before_any_work(dask, flags, tmp_path, monkeypatch, capsys):
    command = [*flags, f"--workdir={tmp_path}", f"--scheduler={dask[0]}"]
    with monkeypatch.context() as patch:
        patch.setattr("sarjax.__version__", "0.0.1")
        assert ksweep.main(command) == 2
    monkeypatch.setattr(cluster, "replacing", lambda *_: io.BytesIO())
    assert ksweep.main(command) == 2
    errors = capsys.readouterr().err
    assert "this command has 0.0.1" in errors and "share the workdir" in errors and not stored(tmp_path)


def test_a_scheduler_that_is_not_there_gets_one_message(flags, tmp_path, capsys):
    with socket.socket() as silent, config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        flag = f"--scheduler=tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert ksweep.main([*flags, f"--workdir={tmp_path}", flag]) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"error: {flag}")


@pytest.mark.slow
def test_killing_the_client_and_then_a_worker_loses_and_repeats_nothing(dask, flags, tmp_path):
    """It comes last, because it leaves one worker."""
    arguments = [*flags, "--seeds=0,1,2,3", f"--workdir={tmp_path}", f"--scheduler={dask[0]}"]
    program = "import sys; from experiments import ksweep, protocol; protocol.write_report = print; "
    command = [sys.executable, "-c", f"{program} sys.exit(ksweep.main(sys.argv[1:]))", *arguments]
    with subprocess.Popen(command, cwd=ROOT) as client:
        until(lambda: len(stored(tmp_path)) >= 3)
        client.kill()
    first = stored(tmp_path)
    with subprocess.Popen(command, cwd=ROOT) as client:
        until(lambda: len(stored(tmp_path)) >= len(first) + 6)
        dask[1][0].kill()
        second = stored(tmp_path)
    assert client.returncode == 0 and len(second) < 24 == len(predictions(tmp_path))
    assert first.items() <= second.items() <= stored(tmp_path).items()

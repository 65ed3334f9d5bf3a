import json
import signal
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from conftest import ROOT, read_csv, spy
from sklearn.preprocessing import StandardScaler

from experiments import extract, jobs, ksweep
from experiments.results import COLUMNS
from experiments.workdir import Workdir
from sarjax import heads
from sarjax.methods import Pretext, load_encoder
from sarjax.methods.pretext import PretextObjective
from sarjax.training import grouping
from sarjax.training.loop import TrainingRun


@pytest.fixture
def sweep(tiny, tmp_path, no_report):
    def run(*flags, status=0):
        assert ksweep.main([f"--workdir={tmp_path}", "--pretrain_epochs=1", "--k=1", *flags]) == status
        return read_csv(tmp_path / "results.csv") if status < 2 else None

    return run


def test_a_sweep_writes_everything(sweep, tmp_path, capsys):
    rows = sweep("--k=0.5,1", "--seeds=0,1")
    assert list(rows[0])[: len(COLUMNS) + 3] == [*COLUMNS, "auc_a", "auc_b", "auc_=c"]
    assert len(rows) == 12
    assert {(r["k"], r["n_train"], r["n_pool"], r["n_test"]) for r in rows} == {
        ("0.5", "12", "12", "15"),
        ("1.0", "24", "24", "15"),
    }
    for row in rows:
        chips = read_csv(tmp_path / row["predictions"])
        assert np.mean([c["label"] == c["predicted"] for c in chips]) == pytest.approx(float(row["accuracy"]))
        assert {chip["label"] for chip in chips} == {"a", "b", "'=c"}  # never a spreadsheet formula
        assert (int(row["pretrain_steps"]) > 0) == (row["method"] == "pretext")
    out, err = capsys.readouterr()
    assert "±" in out and "SIMULATED" in out and "accuracy.png" in out and " left" in err
    assert json.loads((tmp_path / "run.json").read_text())["versions"]["jax"] == jax.__version__
    assert sweep("--seeds=7", f"--flagfile={tmp_path / 'flags.txt'}") == rows


@pytest.mark.parametrize("protocol", ["--k=0.5,1", "--shots=1,2"])
def test_no_test_chip_reaches_training_validation_or_scaling(sweep, tiny, monkeypatch, protocol):
    epochs = spy(monkeypatch, TrainingRun, "next_epoch")
    scaled = spy(monkeypatch, StandardScaler, "fit")
    rows = sweep(protocol, "--methods=pretext,pixels", "--jobs=1")
    stepped, validated = (
        {chip.tobytes() for (run,) in epochs for chip in run.data[0][run.held_out == held]}
        for held in (False, True)
    )
    assert stepped | validated == {chip.tobytes() for chip in tiny[0].pixels}
    sizes = {len(call[1]) for call in scaled}  # calibration's folds are smaller
    assert {int(row["n_train"]) for row in rows} <= sizes and max(sizes) == max(
        int(r["n_train"]) for r in rows
    )
    if "shots" in protocol:
        assert validated and not stepped & validated
    before = [call[1] for call in scaled]
    tiny[1] = replace(tiny[1], pixels=tiny[1].pixels[:, ::-1].copy())
    scaled.clear()
    sweep(protocol, "--methods=pretext,pixels", "--jobs=1")
    for first, call in zip(before, scaled, strict=True):  # other test chips, the same training features
        np.testing.assert_allclose(first, call[1], atol=0 if jax.default_backend() == "cpu" else 0.05)


def test_one_encoder_serves_all_heads_and_cells_of_a_pool(sweep, monkeypatch):
    trainings = spy(monkeypatch, Pretext, "_train")
    rows = sweep("--shots=1,2", "--methods=pretext", "--heads=svm,random_forest")
    assert [(r["k"], r["n_train"], r["pool"], r["n_pool"]) for r in rows[::2]] == [
        ("", "3", "all", "24"),
        ("", "6", "all", "24"),
    ]
    sweep("--k=1", "--methods=pretext")
    assert len(trainings) == 1


def test_later_flags_win(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # shipped flag files are found from any folder
    small = [f"--workdir={tmp_path}", "--methods=pixels", "--heads=svm", "--seeds=0"]
    (row,) = sweep("--flagfile=experiments/configs/paper.flags", *small, "--shots=2")
    assert (row["dataset"], row["subset"], row["shots"], row["k"]) == ("sample", "azimuth", "2", "")
    rows = sweep("--shots=2", "--flagfile", "mstar.flags", *small)
    assert (len(rows), rows[0]["dataset"], rows[0]["k"], rows[0]["shots"]) == (20, "mstar_soc", "0.05", "")


def test_a_flag_file_saved_on_windows_can_include_a_shipped_one(sweep, tmp_path):
    text = f"# mine\r\n--flagfile=mstar.flags\r\n\r\n  --k=0.5, 1 \r\n--heads=svm\r\n--workdir={tmp_path}"
    (tmp_path / "mine.flags").write_text(text, encoding="utf-8-sig")
    rows = sweep(f"--flagfile={tmp_path / 'mine.flags'}", "--methods=pixels")
    assert [(row["dataset"], row["k"]) for row in rows] == [("mstar_soc", "0.5"), ("mstar_soc", "1.0")]


def test_changed_settings_or_chips_neither_reuse_nor_destroy_results(sweep, tiny, tmp_path):
    first = sweep("--methods=pretext")
    longer = sweep("--methods=pretext", "--pretrain_epochs=2")
    assert int(longer[0]["pretrain_steps"]) == 2 * int(first[0]["pretrain_steps"])
    original = tiny[0]
    tiny[0] = replace(tiny[0], pixels=tiny[0].pixels ** 2)
    other = sweep("--methods=pretext")
    assert other[0]["checkpoint"] != first[0]["checkpoint"]
    kept = [read_csv(path) for path in tmp_path.glob("runs/*/results.csv")]
    assert all(rows in kept for rows in (first, longer, other))
    tiny[0] = original
    assert sweep("--methods=pretext") == first  # timings included, so nothing ran again


def test_a_workdir_takes_one_run_and_spares_other_peoples_files(sweep, tmp_path, capsys):
    (tmp_path / "results.csv").write_text("mine")
    sweep(status=2)
    assert (tmp_path / "results.csv").read_text() == "mine"
    (tmp_path / "results.csv").unlink()
    with Workdir(tmp_path).locked():
        sweep(status=2)
    assert "in use by another run" in capsys.readouterr().err


def test_failures_are_reported_and_the_rest_finishes(sweep, monkeypatch, capsys):
    flags = ["--methods=pretext,pixels", "--heads=random_forest,svm", "--tasks=T0,T1"]
    with monkeypatch.context() as patch:
        patch.setitem(heads.HEADS, "random_forest", lambda: heads.RandomForest(max_depth=-1))
        patch.setattr(PretextObjective, "loss", lambda self, net, batch, _: (batch.weights * np.nan,) * 2)
        rows = sweep(*flags, status=1)
    assert [(row["method"], row["head"]) for row in rows] == [("pixels", "svm")]
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error:")]
    assert len(errors) == 2 and "not finite" in min(errors) and "random_forest on pixels" in max(errors)


def test_jobs_trained_as_one_program_give_the_same_results(sweep, tmp_path, monkeypatch):
    flags = ["--methods=pixels", "--heads=svm,linear", "--k=0.3,1", "--seeds=0,1", "--head_epochs=3"]
    alone = sweep(*flags, "--together=1")
    programs = spy(monkeypatch, grouping, "train_runs")
    assert ksweep.main([*flags, "--together=4", f"--workdir={tmp_path / 'together'}"]) == 0
    assert [len(runs) for (runs,) in programs] == [4]
    for one, other in zip(alone, read_csv(tmp_path / "together" / "results.csv"), strict=True):
        scores = (
            read_csv(tmp_path / one["predictions"]),
            read_csv(tmp_path / "together" / other["predictions"]),
        )
        np.testing.assert_allclose(*([float(chip["p_a"]) for chip in chips] for chips in scores), atol=1e-4)
    assert not list(tmp_path.glob("unfinished/*"))


def test_each_kind_of_head_runs_in_a_sweep(sweep):
    rows = sweep("--methods=pixels", "--heads=svm,random_forest,gradient_boosting,linear", "--head_epochs=3")
    assert [row["head"] for row in rows] == ["svm", "random_forest", "gradient_boosting", "linear"]


def test_a_constant_prediction_is_marked(sweep):
    pytest.importorskip("xgboost")
    assert "one class" in sweep("--methods=pixels", "--heads=xgboost", "--shots=1")[0]["note"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        *[(f"--k={k}", "--k") for k in ("0", "1.5", "nan", "half", "", "0.1,,1")],
        ("--shots=0", "--shots=0"),
        ("--shots=9", "more than the 8 training chips of class a"),
        ("--seeds=-1", "--seeds=-1"),
        ("--methods=pretxt", "unknown method 'pretxt'"),
        ("--heads=svn", "unknown head 'svn'"),
        ("--tasks=T9", "unknown task 'T9'"),
        ("--dataset=mstar", "--dataset=mstar"),
        ("--pretrain_epochs=0", "--pretrain_epochs=0"),
        ("--jobs=0", "--jobs=0"),
        ("--scheduler=", "--scheduler is empty"),
        ("--sedes=1", "sedes"),
        ("--flagfile=absent.flags", "absent.flags"),
        ("0.5", "not a flag"),
        ("--subset=azimuth", "24 have none"),
    ],
)
def test_a_mistake_gets_one_message_before_any_training(sweep, tiny, tmp_path, capsys, flag, message):
    tiny[0] = replace(tiny[0], azimuth=np.full(24, np.nan))
    sweep(flag, status=2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_extract(sweep, tiny, tmp_path, monkeypatch):
    checkpoint = tmp_path / sweep("--methods=pretext")[0]["checkpoint"]
    monkeypatch.chdir(tmp_path)
    assert extract.main([f"--checkpoint={checkpoint}"]) == 0
    chips = tiny[0] + tiny[1]
    with np.load(*tmp_path.glob("features-*.npz")) as stored:
        np.testing.assert_array_equal(stored["features"], load_encoder(checkpoint).transform(chips.pixels))
        assert stored["features"].shape == (39, 2048)
        assert (list(stored["names"]), list(stored["labels"])) == (list(chips.names), list(chips.labels))
        assert list(stored["split"]) == ["train"] * 24 + ["test"] * 15
    assert extract.main([f"--checkpoint={tmp_path}"]) == 2


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_numbers(tmp_path, monkeypatch, no_report):
    pytest.importorskip("tensorflow_datasets")
    flags = ["--methods=pixels,pretext", "--k=0.03,0.05", "--pretrain_epochs=2"]
    command = [sys.executable, "-m", "experiments.ksweep", *flags, "--jobs=1", f"--workdir={tmp_path}/killed"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "svm on pretext" in line)
        process.send_signal(signal.SIGKILL)
    fits = spy(monkeypatch, jobs, "evaluate")
    assert ksweep.main(command[3:]) == 0
    assert len(fits) == 1
    assert ksweep.main([*flags, f"--workdir={tmp_path / 'straight'}"]) == 0
    killed, straight = (read_csv(tmp_path / name / "results.csv") for name in ("killed", "straight"))
    if jax.default_backend() == "cpu":
        assert [row["roc_auc"] for row in killed] == [row["roc_auc"] for row in straight]

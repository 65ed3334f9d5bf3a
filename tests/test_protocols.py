"""Cross-validation and the ablation, and which chips each method is given."""

import csv

import numpy as np
import pytest
from conftest import ROOT, make_chips, read_csv

from experiments import ablation, crossval, ksweep
from experiments.report.tables import confidence_interval
from sarjax.methods import Pretext, Supervised
from sarjax.methods.network import NetworkMethod

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def trainings(monkeypatch):
    """Records each (method, chips, labels) in place of training."""
    calls = []

    def record(self, task):
        calls.append((self, {chip.tobytes() for chip in task.pool.pixels}, task.labels))
        return NetworkMethod._train(self, task)

    for method in (Pretext, Supervised):
        monkeypatch.setattr(method, "_train", record)
    return calls


def test_crossval_takes_the_first_chips_by_name_from_both_splits():
    chips = make_chips(3, seed=2) + make_chips(2, seed=1)
    assert list(chips.names[crossval.first_chips(chips, 3)][[0, 3, 4]]) == ["a/2-000", "a/1-000", "a/1-001"]


@pytest.mark.parametrize("pretrain_on", ["fold", "all"])
def test_crossval_tests_each_chip_once_and_pretrains_as_told(tiny, tmp_path, trainings, pretrain_on):
    flags = ["--methods=pretext", "--per_class=10", "--jobs=1", f"--workdir={tmp_path}"]  # in order
    assert crossval.main(flags + ["--pretrain_on=all"] * (pretrain_on == "all")) == 0
    rows = read_csv(tmp_path / "results.csv")
    chips = tiny[0] + tiny[1]
    assert [(r["fold"], r["n_train"], r["n_test"], r["pretrain_on"]) for r in rows] == [
        (str(fold), "24", "6", pretrain_on) for fold in range(5)
    ]
    folds = [[chip["name"].lstrip("'") for chip in read_csv(tmp_path / row["predictions"])] for row in rows]
    assert len({name for fold in folds for name in fold}) == 30
    assert [len(seen) for _, seen, _ in trainings] == ([30] if pretrain_on == "all" else [24] * 5)
    for fold, (method, seen, labels) in zip(folds, trainings, strict=False):
        tested = {chip.tobytes() for chip in chips.pixels[np.isin(chips.names, fold)]}
        assert len(tested & seen) == (6 if pretrain_on == "all" else 0)
        assert (method.validation, set(labels)) == (0.25, {-1})


def test_confidence_interval():
    rows = [{"fold": i, "accuracy": value} for i, value in enumerate([0.5, 0.6, 0.7, 0.8, 0.9])]
    assert confidence_interval(rows) == pytest.approx((0.7 - 0.19632, 0.7 + 0.19632), abs=1e-5)


def test_the_ablation_runs_and_ranks_table_5s_combinations(tiny, tmp_path, trainings, capsys):
    assert ablation.main([f"--workdir={tmp_path}"]) == 0
    rows = read_csv(tmp_path / "results.csv")
    with (ROOT / "experiments/published/ablation.csv").open() as file:
        table_5 = {row["tasks"]: int(row["n_tasks"]) for row in csv.DictReader(file)}
    assert {method.columns()["tasks"]: len(method.tasks) for method, _, _ in trainings} == table_5
    assert sorted(row["tasks"] for row in rows) == ["", "", *sorted(table_5)]
    assert {row["tasks"] for row in rows if "untrained" in row["note"]} == {"original", "multiscale"}
    ranks = [line.split()[0] for line in capsys.readouterr().out.splitlines() if " pretext " in line]
    assert ranks == [str(rank) for rank in range(1, 16)]

    assert ablation.main([f"--workdir={tmp_path}", "--tasks=geometric,T7", "--methods=pretext"]) == 0
    assert [row["tasks"] for row in read_csv(tmp_path / "results.csv")] == ["geometric+blur"]


def test_supervised_sees_only_the_labelled_chips_whatever_the_pool(tiny, tmp_path, trainings):
    assert ksweep.main(["--methods=supervised,pretext", "--shots=2", f"--workdir={tmp_path}"]) == 0
    assert {method.name: len(seen) for method, seen, _ in trainings} == {"supervised": 6, "pretext": 24}
    assert [row["head"] for row in read_csv(tmp_path / "results.csv")] == ["linear", "svm"]


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        (crossval, "--per_class=14"),
        (crossval, "--folds=1"),
        (ablation, "--combinations=T0+T9"),
        (ablation, "--methods=pixels"),
    ],
)
def test_mistakes_name_their_flag(tiny, tmp_path, capsys, command, flag):
    assert command.main([flag, f"--workdir={tmp_path}"]) == 2
    assert flag.split("=")[0] in capsys.readouterr().err

import re
import shutil
from dataclasses import replace

import pytest
from conftest import make_chips, read_csv

import data_builder
from experiments import ablation, crossval, ksweep
from experiments.report import __main__ as report
from experiments.report.comparison import comparison
from experiments.report.published import published_ablation, published_accuracy
from sarjax.heads import PAPER_HEADS
from sarjax.methods import Pretext
from sarjax.methods.network import NetworkMethod

CLASSES = ("<script>a", "$b_1&%", "=c")


def test_the_report_is_whole_safe_and_rebuilt_from_stored_results_alone(tiny, tmp_path, monkeypatch):
    tiny[:] = make_chips(8, 1, CLASSES), make_chips(5, 2, CLASSES)
    tiny[1] = replace(tiny[1], labels=tiny[1].labels[::-1])  # so that there are mistakes to show
    flags = [
        "--k=0.5,1",
        "--seeds=0,1",
        "--methods=pretext,pixels",
        "--heads=svm,linear",
        "--pretrain_epochs=2",
    ]
    assert ksweep.main([*flags, f"--workdir={tmp_path / 'first'}"]) == 0
    workdir = shutil.move(tmp_path / "first", tmp_path / "moved")
    page = (workdir / "report.html").read_text()
    assert "SIMULATED" in page and "±" in page and "paper %" not in page
    assert "<script" not in page and "&lt;script&gt;a" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]{1,9})', page))
    figures = "accuracy_by_head accuracy_by_k confusion mistakes roc timings training transforms tsne"
    assert sorted(path.name for path in (workdir / "figures").iterdir()) == [
        f"{f}.pdf" for f in figures.split()
    ]
    assert page.count("<img") == 9
    assert (workdir / "accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert r"\$b\_1\&\%" in (workdir / "tables/chips.tex").read_text()
    assert [row["total"] for row in read_csv(workdir / "tables/chips.csv")] == ["12", "24", "15"]

    monkeypatch.delattr(data_builder, "load")
    (workdir / "report.html").unlink()
    (workdir / "figures/mine.pdf").write_text("the user's own")
    assert report.main([f"--workdir={workdir}"]) == 0
    assert (workdir / "report.html").read_text() == page
    assert (workdir / "figures/mine.pdf").exists()
    assert report.main([f"--workdir={tmp_path}"]) == 2


@pytest.mark.slow
def test_the_other_experiments_report_and_replace_each_others_figures(tiny, tmp_path):
    assert ablation.main(["--combinations=T0,T8", f"--workdir={tmp_path}"]) == 0
    assert (tmp_path / "figures/ablation.pdf").exists()
    assert (
        crossval.main(["--methods=pixels", "--per_class=10", "--pretrain_on=all", f"--workdir={tmp_path}"])
        == 0
    )
    assert "95% interval" in read_csv(tmp_path / "tables/summary.csv")[0]
    assert "saw the test folds" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "figures/ablation.pdf").exists()
    assert len(list(tmp_path.glob("runs/ablation-*/figures/ablation.pdf"))) == 1


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("--seeds=1", True),
        ("--dataset=mstar_soc", False),
        ("--dataset=sample_decibel", False),
        ("--subset=random", False),
        ("--pool=all", False),
        ("--shots=4", False),
        ("--tasks=geometric", False),
        ("--pretrain_epochs=8", False),
        ("--methods=random", False),
    ],
)
@pytest.mark.usefixtures("no_report")
def test_published_figures_stand_only_beside_the_papers_protocol(
    tiny, tmp_path, monkeypatch, capsys, change, shown
):
    monkeypatch.setattr(Pretext, "_train", NetworkMethod._train)
    flags = ["--flagfile=paper.flags", "--methods=pretext", "--heads=svm", "--k=0.5", f"--workdir={tmp_path}"]
    assert ksweep.main([*flags, change]) == 0
    out = capsys.readouterr().out
    assert ("paper %" in out, "76.62" in out) == (shown, shown)


def test_each_published_table_is_found():
    row = {"paper_protocol": True, "method": "pretext", "head": "svm", "k": 1.0}
    assert published_accuracy(row) == 0.9963
    assert published_accuracy(row | {"fold": 0, "k": None}) == 0.9913
    assert published_accuracy(row | {"method": "simclr", "head": "linear", "k": 0.05}) == 0.1577
    assert published_accuracy(row | {"head": "gan", "k": 0.05}) is None
    rows = [row | {"tasks": "geometric", "head": head} for head in PAPER_HEADS]
    assert (published_ablation(rows), published_ablation(rows[:1])) == (0.9622, None)


def test_a_comparison_has_a_row_a_method_and_the_best_in_bold(tmp_path):
    def rows(**accuracies):
        return [
            {"method": name, "head": "svm", "accuracy": x} for name, each in accuracies.items() for x in each
        ]

    columns = {f"{n}-shot": rows(a_b=[0.5, 0.7], c=[0.1 * n] * 2) for n in range(1, 8)}
    comparison("t", "Accuracy", columns, "accuracy").save(tmp_path, "a set")
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[2:5] == [r"\toprule", r"method & 1-shot & 2-shot & 3-shot & 4-shot \\", r"\midrule"]
    assert lines[-4:-1] == [
        r"a\_b & \textbf{60.00 $\pm$ 14.14} & \textbf{60.00 $\pm$ 14.14} & 60.00 $\pm$ 14.14 \\",
        r"c & 50.00 $\pm$ 0.00 & \textbf{60.00 $\pm$ 0.00} & \textbf{70.00 $\pm$ 0.00} \\",
        r"\bottomrule",
    ]

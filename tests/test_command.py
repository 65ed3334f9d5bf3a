"""The `sarjax` command, from an unlabelled folder to a report."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, orbit, read_csv, write_chips
from PIL import Image

from sarjax.cli import main
from sarjax.matching import links

pytestmark = pytest.mark.usefixtures("short_epochs")
PIXELS, LABELS, _ = orbit()
NEW, TRUTH, _ = orbit(seed=1)
CLASSES = ["<b>tank", "=2+2", "camión"]


def sarjax(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def home(tmp_path_factory, short_epochs):
    """A folder in which a user has labelled what `suggest` chose, and fitted a model."""
    home = tmp_path_factory.mktemp("home")
    paths = write_chips(home / "chips", PIXELS, 0 * LABELS, ["all of them"])
    write_chips(home / "test", NEW, TRUTH, CLASSES)
    assert sarjax("suggest", home / "chips", "--count=4", f"--out={home}/labels.csv") == 0
    truth = {f"all of them/{path.name}": CLASSES[label] for path, label in zip(paths, LABELS, strict=True)}
    rows = read_csv(home / "labels.csv")
    assert [row["label"] for row in rows] == [""] * 4
    typed = "".join(f"{row['path']};{truth[row['path']]}\r\n" for row in rows)
    (home / "labels.csv").write_text(f"path;label\r\n{typed}", encoding="utf-8-sig")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(links, "find_links")  # fit reuses the work of suggest
        assert (
            sarjax("fit", home / "chips", f"--labels={home}/labels.csv", "--epochs=2", f"--out={home}/model")
            == 0
        )
    return home


def test_the_suggested_labels_are_enough(home, tmp_path):
    assert sarjax("evaluate", home / "model", home / "test", f"--out={tmp_path}") == 0
    scores = json.loads((tmp_path / "metrics.json").read_text())
    page = (tmp_path / "report.html").read_text()
    assert scores["accuracy"] > 0.95 and scores["known_marked_unknown"] < 0.1
    assert scores["size_alone_accuracy"] == pytest.approx(1 / 3)
    assert "Calibration" in page and "<b>" not in page
    assert (home / "labels-sheet.html").read_text().count("<h2") == 4


def test_a_second_suggestion_keeps_what_was_typed(home, tmp_path):
    table = shutil.copy(home / "labels.csv", tmp_path / "labels.csv")
    for _ in range(2):
        assert sarjax("suggest", home / "chips", "--count=3", f"--out={table}") == 0
    assert table.read_bytes().startswith((home / "labels.csv").read_bytes())
    assert len({line.split(";")[0] for line in table.read_text().splitlines()}) == 1 + 4 + 6


def test_predict_names_bad_files_classifies_the_rest_and_flags_bare_ground(home, tmp_path, capsys):
    np.save(tmp_path / "ground.npy", np.random.default_rng(0).rayleigh(size=(70, 90)))
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    out = tmp_path / "out.csv"
    assert sarjax("predict", home / "model", tmp_path, home / "test/=2+2", "gone.png", f"--out={out}") == 1
    ground, *rows = read_csv(out)
    assert list(ground) == [
        "path",
        "label",
        "probability",
        "unknown",
        "novelty",
        "runner_up",
        "runner_up_probability",
    ]
    assert all(
        row["runner_up"] != row["label"] and float(row["runner_up_probability"]) <= 0.5 for row in rows
    )
    assert (ground["path"], ground["unknown"], len(rows)) == (str(tmp_path / "ground.npy"), "true", 24)
    assert [row["label"] for row in rows].count("'=2+2") >= 22
    errors = capsys.readouterr().err
    assert "broken.png cannot be read" in errors and "gone.png cannot be read" in errors and "100%" in errors


def test_embed(home, tmp_path):
    assert sarjax("embed", home / "model", home / "test", f"--out={tmp_path}/f.npz") == 0
    with np.load(tmp_path / "f.npz") as stored:
        assert (stored["features"].shape, stored["paths"].shape) == ((72, 131), (72,))


def test_evaluate_sets_aside_trained_chips_and_other_classes(home, tmp_path):
    write_chips(tmp_path / "mixed", np.concatenate([PIXELS[:5], NEW[5:9]]), [0] * 9, CLASSES)
    write_chips(tmp_path / "mixed", np.random.default_rng(0).random((3, 64, 64)), [0] * 3, ["other"])
    assert sarjax("evaluate", home / "model", tmp_path / "mixed", f"--out={tmp_path}/out") == 0
    scores = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (scores["n_test"], scores["novelty_auroc"]) == (4, 1) and "5 chip(s) were in" in str(
        scores["alerts"]
    )


def test_renaming_and_shuffling_the_files_changes_no_answer(home, tmp_path):
    answers = []
    for name, order in (("one", np.arange(72)), ("two", np.random.default_rng(0).permutation(72))):
        few = order % 24 == 0
        root = tmp_path / name
        write_chips(root / "classes", PIXELS[order][few], LABELS[order][few])
        write_chips(root / "classes", PIXELS[order][~few], [0] * 69, [name])  # the pool, which is no class
        assert (
            sarjax(
                "fit", root / "classes", f"--unlabeled={root}/classes/{name}", "--epochs=2", f"--out={root}/m"
            )
            == 0
        )
        assert sarjax("predict", root / "m", home / "test", f"--out={root}/p.csv") == 0
        answers.append(read_csv(root / "p.csv"))
    assert [row["label"] for row in answers[0]] == [row["label"] for row in answers[1]]
    np.testing.assert_allclose(*([float(row["probability"]) for row in rows] for rows in answers), atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit test --out=labels.csv", "labels.csv exists and is not a model"),
        ("fit test --out=chips", "chips is a folder"),
        ("fit test --out=labels.csv/model", "cannot be written"),
        ("fit chips --out=model", "names 1 class"),
        ("fit test --labels=labels.csv --out=model", "line 2"),
        ("fit test --out=model --method=magic", "unknown method"),
        ("fit test --out=model --scale=dB", "unknown --scale"),
        ("fit test --out=model --window=5000", "--window=5000"),
        ("predict model test --out=labels.csv", "not a table of predictions"),
        ("embed model test --out=model", "not a file of features"),
        ("predict labels.csv test", "labels.csv is not a sarjax model"),
        ("predict model nowhere", "no chip could be read"),
        ("evaluate model chips", "one of the model's classes"),
        ("suggest chips --out=model", "not UTF-8"),
    ],
)
def test_mistakes_are_named_and_nothing_is_lost(home, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(home)
    before = {path: path.is_file() and path.read_bytes() for path in home.iterdir()}
    assert sarjax(*arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert {path: path.is_file() and path.read_bytes() for path in home.iterdir()} == before


def test_a_scene_is_refused_before_training(tmp_path, capsys):
    write_chips(tmp_path, PIXELS[::12], LABELS[::12])
    Image.new("L", (3000, 2000)).save(tmp_path / "a/scene.png")
    assert sarjax("fit", tmp_path, f"--out={tmp_path}/model") == 2
    assert "scene.png" in capsys.readouterr().err


def test_help_imports_nothing_slow_and_predict_only_what_it_needs(home, tmp_path):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "sarjax", *arguments]
        lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in lines.splitlines()}

    assert not imported("--help") & {"numpy", "jax"}
    modules = imported("predict", home / "model", home / "test/camión", f"--out={tmp_path}/p.csv")
    assert "jax" in modules and not modules & {"sklearn", "matplotlib", "orbax", "tensorflow_datasets"}

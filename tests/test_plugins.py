"""A user's own methods, heads and features, beside ours."""

import importlib
import json
import pickle
import re
import sys

import numpy as np
import pytest
from conftest import ROOT, orbit, read_csv, write_chips
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC

from experiments import crossval, ksweep, robustness
from sarjax import ChipClassifier, View
from sarjax.cli import main
from sarjax.matching import links
from sarjax.methods import make_method

pytestmark = pytest.mark.usefixtures("no_report")
(PIXELS, LABELS, _), (NEW, TRUTH, _) = orbit(), orbit(seed=1)
SOME = np.where(np.arange(72) % 2, -1, LABELS)
MODULE = """
import os
from sklearn.base import BaseEstimator

FITS = []

class Flat(BaseEstimator):
    def __init__(self, step=1):
        self.step = step

    def fit(self, X, y):
        FITS.append((X, y))
        return self

    def transform(self, X):
        from my_helper import flatten

        return flatten(X[:, :: self.step])

def make():
    return Flat(int(os.environ.get("STEP", 1)))
"""
HELPER = "def flatten(X):\n    return X.reshape(len(X), -1)\n"


def flatten(X):
    return X.reshape(len(X), -1)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes modules, and forgets any earlier import of them."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
            sys.modules.pop(name, None)
            names.add(name)
        importlib.invalidate_caches()

    write(mine=MODULE, my_helper=HELPER)
    yield write
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def run(tiny, tmp_path):
    def sweep(*flags, status=0, command=ksweep):
        assert command.main([f"--workdir={tmp_path / 'work'}", *flags]) == status
        return read_csv(tmp_path / "work/results.csv") if status < 2 else None

    return sweep


def test_a_transformer_sees_the_pool_on_the_papers_scale_and_no_test_chip(install, run, tiny, tmp_path):
    mine, pixels = run("--methods=mine:make,pixels", "--shots=2")
    assert (mine["method"], mine["accuracy"], mine["checkpoint"]) == ("mine:make", pixels["accuracy"], "")
    ((X, y),) = sys.modules["mine"].FITS
    assert (X.shape, X.dtype, X.min(), X.max()) == ((24, 64, 64, 1), np.float32, 0, 1)
    assert sorted(y) == [-1] * 18 + [0, 0, 1, 1, 2, 2]
    likeness = np.corrcoef(flatten(X), flatten(tiny[0].pixels))[:24, 24:]
    assert (likeness.max(1) > 0.9999).all()

    split = json.loads((tmp_path / "work" / mine["split"]).read_text())
    assert (split["pool"], split["test"]) == (list(tiny[0].names), list(tiny[1].names))
    assert sorted(split["labelled"]) == sorted(tiny[0].names[likeness.argmax(1)[y >= 0]])


def test_changed_code_or_parameters_never_reuse_a_result(install, run, monkeypatch):
    def key():
        return run("--methods=mine:make", "--k=1")[0]["predictions"]

    keys = [key()]
    assert key() == keys[0] and len(sys.modules["mine"].FITS) == 1
    install(mine=MODULE + "\n# edited")
    keys.append(key())
    install(my_helper=HELPER.replace("X.reshape", "-X.reshape"))
    keys.append(key())
    monkeypatch.setenv("STEP", "2")
    assert len({*keys, key()}) == 4


@pytest.mark.parametrize(
    ("command", "flag"), [(crossval, "--per_class=10"), (robustness, "--checks=none,speckle")]
)
def test_they_run_in_other_experiments(install, run, command, flag):
    heads = "--heads=sklearn.neighbors:NearestCentroid,sklearn.svm:LinearSVC"
    rows = run("--methods=mine:Flat", heads, flag, command=command)
    assert {row["head"] for row in rows} == {"sklearn.neighbors:NearestCentroid", "sklearn.svm:LinearSVC"}
    assert np.mean([float(row["accuracy"]) for row in rows]) > 0.6


@pytest.mark.parametrize(("example", "name"), [(0, "Autoencoder"), (1, "SmallCnn")])
def test_the_documented_encoders_run(install, run, example, name):
    if name == "SmallCnn":
        pytest.importorskip("torch", reason="needs the benchmark extra")
    install(
        examples=re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[
            example
        ]
    )
    (row,) = run(f"--methods=examples:{name}", "--k=1")
    assert float(row["accuracy"]) > 0.7


def test_features_from_a_file_are_matched_by_name(run, tiny, tmp_path, capsys):
    chips = tiny[0] + tiny[1]
    path = tmp_path / "made elsewhere.npz"

    def save(rows, features=np.eye(3)[chips.labels]):  # noqa: B008
        np.savez(path, names=chips.names[rows], features=features[rows])

    save(np.random.default_rng(0).permutation(39))
    assert run(f"--methods={path}", "--shots=1")[0]["accuracy"] == "1.0"
    save(np.arange(39), np.ones((39, 3)))
    assert float(run(f"--methods={path}", "--shots=1")[0]["accuracy"]) < 0.5
    for rows, message in (
        (np.arange(38), "no row for =c/2-014"),
        (np.r_[:39, 0], "more than one row for a/1-000"),
    ):
        save(rows)
        run(f"--methods={path}", status=2)
        assert message in capsys.readouterr().err
    save(np.arange(39))
    run(f"--methods={path}", "--checks=speckle", status=2, command=robustness)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--methods=absent:name", "No module named 'absent'"),
        ("--methods=mine:absent", "no attribute 'absent'"),
        ("--methods=sklearn.svm:SVC", "no method transform"),
        ("--heads=mine:Flat", "no method predict"),
        ("--methods=absent.npz", "absent.npz cannot be read"),
    ],
)
def test_mistakes_are_named(install, run, capsys, flag, message):
    run(flag, status=2)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("head", [SVC(), LinearSVC(), NearestCentroid()], ids=str)
def test_the_estimator_takes_objects_and_says_why_it_cannot_save_them(head, tmp_path, monkeypatch):
    monkeypatch.delattr(links, "find_links")  # nothing here needs the pool linked
    method = make_pipeline(FunctionTransformer(flatten), PCA(20))
    classifier = ChipClassifier(method, head, scale="root").fit(PIXELS, SOME)
    assert classifier.score(NEW, TRUTH) > 0.5 and not hasattr(method[-1], "components_")
    noise = np.random.default_rng(0).random((20, 64, 64))
    assert classifier.novelty(noise).min() > classifier.novelty(NEW).max()
    assert classifier.unknown(noise).any() and not classifier.unknown(NEW).any()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(classifier)).predict(NEW), classifier.predict(NEW)
    )
    with pytest.raises(ValueError, match=r"method Pipeline cannot be saved.*never runs code"):
        classifier.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_command_refuses_a_foreign_part_before_it_reads_anything(tmp_path, capsys):
    assert main(["fit", "nowhere", "--head=sklearn.svm:SVC", f"--out={tmp_path}/model"]) == 2
    assert "--head: a model with the head sklearn.svm:SVC cannot be saved" in capsys.readouterr().err


class Memoriser(TransformerMixin, BaseEstimator):
    """Its features give away the label of each chip that it was told."""

    def fit(self, X, y):
        self.told_ = {chip.tobytes(): label for chip, label in zip(X, y, strict=True)}
        return self

    def transform(self, X):
        return np.eye(4)[[self.told_.get(chip.tobytes(), -1) for chip in X]]


def test_an_encoder_that_saw_the_labels_cannot_flatter_its_estimate():
    assert ChipClassifier(Memoriser(), scale="root").fit(PIXELS, SOME).predict_proba(NEW).max() < 0.5


class Spy(TransformerMixin, BaseEstimator):
    takes = View(side=40, bands="all", gain=True, phase=True)
    learns_from = "pool"

    def fit(self, X, y):
        self.chips_ = X
        return self

    def transform(self, X):
        return abs(X).mean((1, 2))


def test_bands_gain_and_phase_reach_a_method_that_asks():
    rng = np.random.default_rng(0)
    chips = (rng.normal(size=(12, 50, 44, 2)) + 1j * rng.normal(size=(12, 50, 44, 2))).astype(np.complex64)
    labels = np.arange(12) % 2
    chips[labels == 1, ..., 1] *= 3
    classifier = ChipClassifier(Spy(), window=40).fit(chips, labels)
    given = classifier.model_.encoder.transformer.chips_
    gaps = abs((given * abs(given))[:, None] - chips[None, :, 5:45, 2:42]).max((2, 3, 4))
    assert gaps.min(1).max() < 1e-4 and classifier.score(chips, labels) == 1


@pytest.mark.parametrize("head", ["svm", "random_forest"])
def test_an_experiment_and_a_model_give_the_same_answers(head, tmp_path):
    write_chips(tmp_path / "train", PIXELS, LABELS)
    write_chips(tmp_path / "test", NEW, TRUTH)
    flags = ["--dataset=folder", f"--data_dir={tmp_path}", "--methods=pixels", f"--heads={head}", "--shots=3"]
    assert ksweep.main([*flags, f"--workdir={tmp_path / '.work'}"]) == 0
    (row,) = read_csv(tmp_path / ".work/results.csv")
    split = json.loads((tmp_path / ".work" / row["split"]).read_text())
    labels = [name.split("/")[1] if name in split["labelled"] else "-1" for name in split["pool"]]
    classifier = ChipClassifier("pixels", head).fit([tmp_path / name for name in split["pool"]], labels)
    answers = read_csv(tmp_path / ".work" / row["predictions"])
    files = [tmp_path / answer["name"] for answer in answers]
    assert classifier.predict(files).tolist() == [answer["predicted"] for answer in answers]
    expected = [[float(answer[f"p_{name}"]) for name in "abc"] for answer in answers]
    np.testing.assert_allclose(classifier.predict_proba(files), expected, atol=1e-4)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(ValueError, match="epocs"):
        make_method("pretext", epocs=3)

"""Never sure and wrong: objects with no label, wrong labels, estimates, leaks and caches."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from conftest import ROOT, make_ground, orbit, read_csv, write_chips
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import data_builder
from data_builder import DataError, copies
from data_builder.label_table import LabelTable
from experiments import ksweep, perturbations
from sarjax import ChipClassifier, LabelledKFold, targets
from sarjax.cli import main
from sarjax.estimate import Estimate, folds_of, wilson

pytestmark = pytest.mark.usefixtures("short_epochs")
(PIXELS, LABELS, _), (NEW, TRUTH, _) = orbit(), orbit(seed=1)


def sarjax(*arguments):
    return main(list(map(str, arguments)))


def fit_table(folder, labels, pixels=PIXELS):
    paths = write_chips(folder / "chips", pixels, 0 * labels)
    pairs = zip(paths, labels, strict=True)
    rows = "".join(f"a/{path.name},{'xyz'[label]}\n" for path, label in pairs if label >= 0)
    (folder / "labels.csv").write_text(f"path,label\n{rows}")
    assert (
        sarjax(
            "fit", folder / "chips", f"--labels={folder}/labels.csv", "--epochs=2", f"--out={folder}/model"
        )
        == 0
    )
    return ChipClassifier.load(folder / "model")


@pytest.fixture
def look_alikes(real_data):
    """MSTAR's BMP2, BTR70 and T72, three labels for each, and their test chips."""
    pytest.importorskip("tensorflow_datasets")
    kinds = (1, 3, 7)
    train, test = (c[np.isin(c.labels, kinds)] for c in data_builder.load("mstar_soc", real_data / "mstar"))
    labels = np.where(np.arange(len(train)) % 80 == 15, np.searchsorted(kinds, train.labels), -1)
    return train.pixels, labels, test.pixels**2, np.searchsorted(kinds, test.labels)


def test_an_object_with_no_label_is_unknown_and_fit_names_a_chip_of_it(look_alikes, tmp_path, capsys):
    pixels, labels, new, truth = look_alikes
    classifier = fit_table(tmp_path, np.where(labels == 0, -1, labels), pixels)
    said = capsys.readouterr().out
    assert "labels reached: y 23" in said and "No label reached a group of 2" in said
    assert int(said.partition("label a/")[2][:3]) < 233
    unknown = classifier.unknown(new)
    assert unknown[truth == 0].mean() > 0.9 and unknown[truth > 0].mean() < 0.05


def test_a_wrong_label_is_named_and_outvoted(look_alikes, tmp_path, capsys):
    pixels, labels, new, truth = look_alikes
    classifier = fit_table(tmp_path, np.where(np.arange(len(labels)) == 95, 2, labels), pixels)
    named = [line for line in capsys.readouterr().out.splitlines() if "outvote" in line]
    assert len(named) == 1 and "line 3: a/095.png is labelled z, but the other labels say x" in named[0]
    assert np.mean(classifier.predict(new) == np.array([*"xyz"])[truth]) > 0.97  # 0.90 if it is believed


def test_a_wrong_label_on_ground_is_named():
    chips, kinds = make_ground(20, seed=0)
    with pytest.warns(UserWarning, match="chip 4 is labelled 2, but the other labels say 0") as caught:
        ChipClassifier(epochs=1).fit(chips, np.where(np.arange(80) == 4, 2, kinds))
    assert len(caught) == 1


@pytest.mark.parametrize("method", ["auto", "registered", "pixels"])
def test_shuffled_labels_are_reported_as_chance(method):
    labels = np.where(np.arange(72) % 2, -1, np.random.default_rng(1).permutation(LABELS))
    with warnings.catch_warnings(action="ignore"):
        classifier = ChipClassifier(method, scale="root", epochs=1).fit(PIXELS, labels)
    assert classifier.estimate_.low < 1 / 3 and classifier.predict_proba(NEW).max(1).mean() < 0.5


def test_one_label_a_class_gives_no_estimate_and_says_so(tmp_path, capsys):
    assert fit_table(tmp_path, np.where(np.arange(72) % 24, -1, LABELS)).estimate_ is None
    assert "too few labels to tell" in capsys.readouterr().out


@pytest.mark.parametrize(("method", "head"), [("auto", None), ("pixels", "svm")])
def test_copies_and_groups_cannot_flatter_the_estimate(method, head):
    rng = np.random.default_rng(0)
    chips = rng.rayleigh(size=(24, 64, 64))
    twice = np.concatenate([chips, chips**1.01])
    classifier = ChipClassifier(method, head, epochs=1)
    assert classifier.fit(twice, np.tile(np.arange(24) % 2, 2)).estimate_.accuracy < 0.75
    scenes = np.arange(24) // 6
    assert classifier.fit(chips, scenes // 2, groups=scenes // 2).estimate_ is None


def test_junk_in_the_pool_leaves_novelty_as_it_was():
    ground = np.sqrt(np.random.default_rng(0).rayleigh(size=(22, 64, 64)))
    rows = np.flatnonzero(LABELS < 2)[::2]
    clean = ChipClassifier("registered", scale="root").fit(PIXELS[rows], LABELS[rows])
    with warnings.catch_warnings(action="ignore"):
        junk = ChipClassifier("registered", scale="root").fit(
            [*PIXELS[rows], *ground[:2]], [*LABELS[rows], -1, -1]
        )
    assert junk.unknown(ground[2:]).all()
    assert (junk.unknown(NEW) == clean.unknown(NEW)).mean() > 0.9


def test_photographs_are_unknown_to_a_model_of_ground():
    from sklearn.datasets import load_sample_image

    chips, kinds = make_ground(30, seed=0)
    classifier = ChipClassifier(epochs=1).fit(chips, kinds)
    tiles = (
        load_sample_image("china.jpg").mean(2)[:384].reshape(6, 64, 10, 64).swapaxes(1, 2).reshape(-1, 64, 64)
    )
    with warnings.catch_warnings(action="ignore"):
        assert classifier.unknown(tiles * chips.mean() / tiles.mean((1, 2), keepdims=True)).mean() > 0.95
    assert classifier.unknown(make_ground(20, seed=1)[0]).mean() < 0.1


def test_intervals_worked_by_hand():
    assert wilson(0.8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    labels = np.repeat([0, 1], [30, 10])
    apart = Estimate.of(np.zeros(40), labels)
    assert apart.accuracy == 0.5 and (apart.low, apart.high) == pytest.approx(wilson(0.5, 30))
    assert Estimate.of(np.zeros(40), labels, np.arange(40) // 5).high > apart.high


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 7)), min_size=1, max_size=30))
def test_folds_hide_whole_groups_and_never_a_whole_class(chips):
    labels, groups = (np.unique(column, return_inverse=True)[1] for column in zip(*chips, strict=True))
    for hidden in folds_of(labels, groups):
        kept = np.delete(np.arange(len(labels)), hidden)
        assert set(labels[kept]) == set(labels) and not set(groups[kept]) & set(groups[hidden])


def resized(chip, side):
    return np.asarray(Image.fromarray(chip).resize((side, side), Image.Resampling.BICUBIC)).clip(0)


COPIES = {
    "cropped": lambda chip: chip[9:-4, 3:-12],
    "flipped": np.fliplr,
    "turned and cropped": lambda chip: np.rot90(chip)[6:, :-9],
    "larger": lambda chip: resized(chip, 100),
    "smaller": lambda chip: resized(chip, 48),
    "logarithm": lambda chip: np.round(40 * np.log(chip / chip.max() + 0.002) + 255),
}


@pytest.mark.parametrize("change", COPIES)
def test_near_copies_are_found_and_other_looks_are_not(change):
    chips = [*PIXELS**2, *NEW**2, *map(COPIES[change], PIXELS**2)]
    found = copies.near_copies(copies.Signature.stack(list(map(copies.Signature.of, chips))))
    assert found.tolist() == [[row, row + 144] for row in range(72)]


def test_tiles_that_overlap_are_one_group_and_those_that_touch_are_not():
    scene = np.random.default_rng(0).rayleigh(size=(64, 400))
    tiles = [scene[:, start : start + 64] for start in (0, 48, 96, 160, 300)]
    assert copies.groups_of(copies.Signature.stack(list(map(copies.Signature.of, tiles)))).tolist() == [
        0,
        0,
        0,
        1,
        2,
    ]


def test_measured_test_chips_are_no_copies_of_their_training_chips(real_data):
    files = [*sorted(real_data.glob("mstar/**/1[57]_DEG/**/ZIL131/*")), *sorted(real_data.glob("sample/*/*"))]
    signatures = [copies.Signature.of(np.asarray(Image.open(file).convert("L"))) for file in files]
    assert len(files) > 1200 and not len(copies.near_copies(copies.Signature.stack(signatures)))


def test_copies_are_left_out_of_an_evaluation_and_of_a_test_folder(tmp_path, capsys, caplog):
    write_chips(tmp_path / "train", PIXELS[::2], LABELS[::2])
    write_chips(tmp_path / "test", [*PIXELS[::8, 4:-6, 5:-3], *NEW[::8]], [*LABELS[::8], *TRUTH[::8]])
    assert len(data_builder.load("folder", tmp_path)[1]) == 9 and "test/a/000.png" in caplog.text
    assert sarjax("fit", tmp_path / "train", "--method=registered", f"--out={tmp_path}/.model") == 0
    assert sarjax("evaluate", tmp_path / ".model", tmp_path / "test", f"--out={tmp_path}/.out") == 0
    assert min(row["path"][-7:] for row in read_csv(tmp_path / ".out/predictions.csv")) == "009.png"
    assert sarjax("evaluate", tmp_path / ".model", tmp_path / "train", f"--out={tmp_path}/.out") == 2


def test_folds_keep_groups_and_copies_on_one_side():
    chips = np.concatenate([PIXELS[::3], PIXELS[::3, ::-1]])
    labels = np.r_[LABELS[::3], np.where(np.arange(24) % 2, -1, LABELS[::3])]
    groups = np.r_[np.arange(24) // 2, 100 + np.arange(24)]
    folds = list(LabelledKFold(3).split(chips, labels, groups))
    assert sorted(np.concatenate([test for _, test in folds])) == list(np.flatnonzero(labels >= 0))
    for train, test in folds:
        assert not set(train % 24 // 2) & set(test % 24 // 2)


def test_a_model_that_is_no_better_than_the_commonest_class_gets_an_alert(tmp_path, capsys):
    write_chips(tmp_path / "train", PIXELS[::3], LABELS[::3])
    write_chips(tmp_path / "test", NEW, np.where(np.arange(72) < 60, 0, 2))
    assert sarjax("fit", tmp_path / "train", "--method=pixels", f"--out={tmp_path}/.ships") == 0
    assert sarjax("evaluate", tmp_path / ".ships", tmp_path, f"--out={tmp_path}/.out") == 0
    scores = json.loads((tmp_path / ".out/metrics.json").read_text())
    assert "no better than always answering" in scores["alerts"][0] and scores["recall_b"] is None
    assert scores["majority_accuracy"] == pytest.approx(60 / 72)
    assert scores["balanced_accuracy"] == pytest.approx((scores["recall_a"] + scores["recall_c"]) / 2)
    assert ".ships: pixels under the svm head" in (tmp_path / ".out/report.html").read_text()
    flags = ["--dataset=folder", f"--data_dir={tmp_path}", "--methods=pixels", "--k=1"]
    assert ksweep.main([*flags, f"--workdir={tmp_path}/.work"]) == 0
    assert 'class="alert">No better than always' in (tmp_path / ".work/report.html").read_text()


def table_labels(tmp_path, *labels):
    chips = [tmp_path / f"{row}.png" for row in range(len(labels))]
    (tmp_path / "t.csv").write_text(
        "path,label\n" + "".join(f"{row}.png,{text}\n" for row, text in enumerate(labels))
    )
    return [row.label for row in LabelTable.read(tmp_path / "t.csv").match(tmp_path, chips).values()]


def test_placeholders_and_second_spellings_never_become_classes_silently(tmp_path, caplog):
    assert table_labels(tmp_path, "1-2", "12", "?", "N/A", "-", "unknown") == [
        "1-2",
        "12",
        "",
        "",
        "",
        "unknown",
    ]
    assert (
        "4 (?), 5 (N/A), 6 (-): taken for no label" in caplog.text
        and "7 (unknown): taken for a class" in caplog.text
    )
    with pytest.raises(DataError, match=r"'T72' \(.*line 2\) and 'T-72' \(.*line 4\)"):
        table_labels(tmp_path, "T72", "T62", "T-72")


@pytest.mark.parametrize(
    "y", [[3.0, 4.0, np.nan], ["a", "b", None], ["a", "b", ""], ["a", "b", np.nan], np.array(["a", "b", -1])]
)
def test_missing_values_in_y_are_no_label(y):
    assert targets.numbered(y)[1] == [0, 1, -1]


def test_a_minus_one_that_was_mangled_or_may_be_a_class_is_told():
    with pytest.raises(ValueError, match="uint8 makes of −1"):
        targets.numbered(np.array([0, 1, -1]).astype(np.uint8))
    with pytest.warns(UserWarning, match="'-' in y"):
        assert targets.numbered(np.array(["a", "b", "-1"], "U1"))[0] == ["a", "b"]
    with pytest.warns(UserWarning, match="one of your classes"):
        targets.numbered([-1, 0, 1] * 5)


def test_speckle_on_a_logarithmic_scale_is_the_same_speckle():
    intensity = np.random.default_rng(1).exponential(size=(20, 64, 64)).astype(np.float32)
    roots = perturbations.speckled(intensity**0.25, 4, np.random.default_rng(0))
    levels = perturbations.speckled_logarithm(0.07 * np.log(intensity) + 0.5, 4, np.random.default_rng(0))
    np.testing.assert_allclose(levels, 0.07 * 4 * np.log(roots) + 0.5, atol=0.01)


def test_someone_elses_archive_is_left_alone(tmp_path, capsys):
    np.savez(tmp_path / "mine.npz", features=np.ones(3), notes=np.ones(2))
    assert sarjax("embed", "model", tmp_path, f"--out={tmp_path}/mine.npz") == 2
    assert "left alone" in capsys.readouterr().err


def test_a_cache_that_is_damaged_or_cannot_be_made_stops_nothing(tmp_path):
    script = "from sarjax import runtime; runtime.configure(); import jax; print(jax.jit(lambda x: x + 1)(1))"

    def run(cache):
        environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
        command = [sys.executable, "-c", script]
        done = subprocess.run(
            command, cwd=ROOT, env=environment | {"SARJAX_CACHE": str(cache)}, capture_output=True
        )
        assert done.stdout == b"2\n"
        return done.stderr.decode()

    run(tmp_path / "cache")
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    entry = next(tmp_path.glob("cache/compiled/*lambda*-cache"))
    entry.write_bytes(entry.read_bytes()[:20])
    assert "persistent" not in run(tmp_path / "cache") and entry.stat().st_size > 20
    assert "cannot be written" in run(entry / "below a file")


def test_a_damaged_built_data_set_is_built_again(tmp_path, monkeypatch):
    simulated = pytest.importorskip("data_builder.simulated")
    monkeypatch.setattr(simulated.Simulated, "COUNTS", {"simulated_0": (2, 1), "simulated_1": (2, 1)})
    monkeypatch.setenv("SARJAX_CACHE", str(tmp_path))
    first, _ = data_builder.load("simulated")
    for pattern in ("dataset_info.json", "*train.array_record*"):
        next(tmp_path.rglob(pattern)).write_text("")
        np.testing.assert_array_equal(data_builder.load("simulated")[0].pixels, first.pixels)

"""What users have stored must open in every later release. Never regenerate these fixtures."""

import json
import shutil

import numpy as np
import pytest
from conftest import FIXTURES, orbit, read_csv, write_chips

from experiments.report import __main__ as report
from sarjax import ChipClassifier, ChipEncoder
from sarjax.cli import main
from sarjax.methods import load_encoder

RIPPLES = np.sin(np.arange(2 * 64 * 64).reshape(2, 64, 64) ** 1.5 / 999)


@pytest.mark.parametrize("method", ["pretext", "simclr"])
def test_checkpoint_1_gives_the_features_stored_with_it(method):
    """The weights are short repeating patterns, so that the files are small."""
    encoder = load_encoder(FIXTURES / f"checkpoint-1-{method}")
    assert (encoder.method.name, encoder.method.epochs, encoder.source["dataset"]) == (method, 3, "simulated")
    with np.load(FIXTURES / f"features-1-{method}.npz") as stored:
        assert (stored["format_version"], list(stored["split"])) == (1, ["train", "test"])
        expected = stored["features"]
    # Such weights magnify rounding: SimCLR's stored features are themselves 3e-4 from those in float64.
    np.testing.assert_allclose(encoder.transform(RIPPLES), expected, atol=5e-4 * expected.max())


def test_workdir_1_gives_its_report(tmp_path):
    workdir = shutil.copytree(FIXTURES / "workdir-1", tmp_path / "workdir")
    assert report.main([f"--workdir={workdir}"]) == 0
    (row,) = read_csv(workdir / "results.csv")
    assert row == read_csv(FIXTURES / "workdir-1" / "results.csv")[0]
    assert read_csv(workdir / "tables/summary.csv")[0]["accuracy %"] == f"{100 * float(row['accuracy']):.2f}"


def test_built_data_set_1():
    pytest.importorskip("tensorflow_datasets")
    from data_builder.builder import read_built

    train, test = read_built(FIXTURES / "dataset-1", 64)
    assert (list(train.names), list(test.labels), train.simulated) == (["a/train", "b/train"], [0, 1], True)
    assert (list(train.azimuth), list(test.elevation)) == ([10.5, 11.5], [17, 17])
    np.testing.assert_array_equal(test.pixels[1, 0], np.arange(32, 96) + 1)


@pytest.mark.parametrize(
    ("version", "name", "head"),
    [
        *[(1, h, h) for h in ("readout", "svm", "random_forest", "gradient_boosting", "xgboost", "linear")],
        *[(2, name, "readout") for name in ("chains", "no-chains")],
    ],
)
def test_a_model_gives_the_answers_stored_with_it(version, name, head):
    """The `readout` models are `chain`, and the others are `registered`."""
    classifier = ChipClassifier.load(FIXTURES / f"model-{version}" / f"{name}.model")
    expected = json.loads((FIXTURES / f"model-{version}" / "answers.json").read_text())[name]
    assert (list(classifier.classes_), classifier.head, classifier.window) == (["a", "b", "c"], head, 64)
    np.testing.assert_allclose(classifier.predict_proba(RIPPLES + 1), expected["probabilities"], atol=1e-3)
    np.testing.assert_allclose(classifier.novelty(RIPPLES + 1), expected["novelty"], atol=1e-3)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("trained-*/*.model")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_a_trained_model_tells_chips_apart_as_it_did(path, tmp_path):
    """The release of each format fitted and saved these on simulated chips. Their large arrays were then
    rounded, so that they compress, and that release gave the answers."""
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    assert len(set(expected["labels"])) == 3
    chips = orbit(seed=1)[0][2::4]
    ChipClassifier.load(path).save(tmp_path / "saved again")
    for classifier in map(ChipClassifier.load, (path, tmp_path / "saved again")):
        assert classifier.predict(chips).tolist() == expected["labels"]
        np.testing.assert_allclose(classifier.predict_proba(chips), expected["probabilities"], atol=1e-3)
        np.testing.assert_allclose(classifier.novelty(chips), expected["novelty"], atol=1e-3)


def test_embedding_1_and_evaluation_1_are_what_the_command_writes(tmp_path):
    stored = FIXTURES / "model-1"
    write_chips(tmp_path / "chips", RIPPLES + 1, [0, 1])
    for command, out in (("embed", "features.npz"), ("evaluate", "")):
        assert main([command, f"{stored}/readout.model", f"{tmp_path}/chips", f"--out={tmp_path / out}"]) == 0
    with np.load(stored / "features.npz") as old, np.load(tmp_path / "features.npz") as new:
        assert set(old) <= set(new) and old["format_version"] == 1
        np.testing.assert_allclose(new["features"], old["features"], atol=1e-3)
    old, new = (json.loads((folder / "metrics.json").read_text()) for folder in (stored, tmp_path))
    assert set(old) <= set(new) and (old["format_version"], old["accuracy"]) == (1, new["accuracy"])


@pytest.mark.parametrize(("version", "name"), [(1, "readout"), (2, "no-chains")])
def test_a_chain_checkpoint_matches_its_model(version, name):
    encoder = load_encoder(FIXTURES / f"checkpoint-{version}-chain")
    model = FIXTURES / f"model-{version}" / f"{name}.model"
    chips = (RIPPLES + 1) / 2
    np.testing.assert_allclose(encoder.transform(chips), ChipEncoder.load(model).transform(chips), atol=1e-3)


def test_checkpoint_3_gives_the_probabilities_stored_with_its_model():
    encoder = load_encoder(FIXTURES / "checkpoint-3-auto")
    model = ChipClassifier.load(FIXTURES / "trained-3/auto-ridge.model").model_
    expected = json.loads((FIXTURES / "trained-3/answers.json").read_text())["auto-ridge"]
    pixels = model.pixels(list(orbit(seed=1)[0][2::4]))
    np.testing.assert_allclose(encoder.encode(pixels).scores, expected["probabilities"], atol=1e-3)


def test_checkpoint_4_turns_chips_as_its_model_does():
    encoder = load_encoder(FIXTURES / "checkpoint-4-chain")
    expected = json.loads((FIXTURES / "trained-4/answers.json").read_text())["chain"]
    chips = np.rot90(orbit(seed=1)[0][2::4], 1, (1, 2))
    assert (
        encoder.variants and ["abc"[i] for i in encoder.encode(chips).scores.argmax(1)] == expected["labels"]
    )

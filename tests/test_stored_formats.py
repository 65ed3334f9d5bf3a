"""What users have stored must open in every later release. Never regenerate these fixtures."""

import shutil

import numpy as np
import pytest
from conftest import FIXTURES, read_csv

from experiments.report import __main__ as report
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
    np.testing.assert_allclose(encoder.transform(RIPPLES), expected, atol=1e-4 * expected.max())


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

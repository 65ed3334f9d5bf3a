from dataclasses import replace

import numpy as np
import pytest
from conftest import read_csv

import data_builder
from data_builder.window import object_mask
from experiments import perturbations, robustness
from sarjax.methods import Method, Registered


@pytest.fixture
def run(tiny, tmp_path, monkeypatch):
    def load(*_, size=64, views=()):
        margin = ((0, 0), *[((size - 64) // 2,) * 2] * 2)
        return [
            data_builder.with_views(replace(c, pixels=np.pad(c.pixels, margin, "edge")), views) for c in tiny
        ]

    monkeypatch.setattr(data_builder, "load", load)
    np.savez(tmp_path / "masks.npz", **{name: np.pad(np.ones((40, 40)), 20) for name in tiny[1].names})
    return lambda *flags: robustness.main([f"--workdir={tmp_path}", "--shots=2", *flags])


def test_each_check_gets_a_row_and_a_curve(run, tmp_path):
    assert run("--methods=pixels", f"--masks={tmp_path}/masks.npz", "--shifts=1,12", "--looks=4") == 0
    accuracy = {(r["check"], r["level"]): float(r["accuracy"]) for r in read_csv(tmp_path / "results.csv")}
    assert len(accuracy) == len(read_csv(tmp_path / "tables/summary.csv")) == 8
    assert min(accuracy["swapped_clutter", ""], accuracy["none", ""]) > 0.6
    assert accuracy["clutter_only", ""] < 0.6 and accuracy["shift", "12"] < 0.6
    assert (tmp_path / "figures/robustness.pdf").exists() and "Robustness" in (
        tmp_path / "report.html"
    ).read_text()


def test_disturbed_chips_reuse_the_encoder_which_sees_only_its_own_labels(
    run, tmp_path, no_report, monkeypatch
):
    shown = []
    monkeypatch.setattr(Registered, "fit", lambda *a, **k: (shown.append(a[2]), Method.fit(*a, **k))[1])
    checks = "--checks=none,shift,speckle,thin_pool,unequal_classes,unlabelled_classes"
    assert run("--methods=registered", checks, "--pools=0.5", "--jobs=1") == 0  # so that they come in order
    rows = {row["check"]: row for row in read_csv(tmp_path / "results.csv")}
    assert rows["none"]["checkpoint"] == rows["shift"]["checkpoint"] == rows["speckle"]["checkpoint"]
    assert [(labels >= 0).sum() for labels in shown] == [6, 6, 6, 4]
    assert (len(shown[0]), len(shown[1]), rows["unlabelled_classes"]["n_test"]) == (24, 12, "10")
    assert 18 <= len(shown[2]) < 24


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--checks=fog", "unknown check 'fog'"),
        ("--checks=clutter_only", "--masks is needed"),
        ("--masks=none.npz", "none.npz cannot be used"),
        ("--shifts=99", "--shifts=99"),
        ("--heads=readout", "pretext does not give"),
    ],
)
def test_mistakes_are_named(run, capsys, flag, message):
    assert run(flag) == 2
    assert message in capsys.readouterr().err


def test_perturbations_change_only_what_they_say():
    rng = np.random.default_rng(0)
    wide = rng.random((6, 128, 128), np.float32)
    masks = np.zeros((6, 64, 64), bool)
    masks[:, 20:40, 25:45] = True
    wide[:, 64, 64] = 9
    plain = wide[:, 32:96, 32:96]
    swapped = perturbations.swapped_clutter(wide, masks, rng)
    assert (swapped == plain)[masks].all() and (swapped != plain)[~masks].mean() > 0.99
    assert perturbations.bare_ground(wide, masks).max() < 1
    peaks = np.array([np.argwhere(chip == 9)[0] for chip in perturbations.shifted(wide, 8, rng)])
    assert (abs(peaks - 32).max(1) == 8).all()
    intensity = perturbations.speckled(np.ones_like(wide), 4, rng) ** 4
    assert (intensity.mean(), intensity.var()) == pytest.approx((1, 1 / 4), rel=0.03)


def test_occlusion_noise_and_turns_have_a_column_each(run, tmp_path):
    levels = ["--occlusions=0.5", "--snrs=20,0", "--corruptions=0.1", "--turns=180,transpose"]
    assert (
        run("--methods=registered,pixels", "--checks=none,occlusion,noise,turned,turned_pool", *levels) == 0
    )
    registered, pixels = read_csv(tmp_path / "tables/comparison_checks.csv")
    assert list(pixels) == [
        *("method", "as is", "occlusion 0.5", "noise 20", "noise 0", "corruption 0.1"),
        *("turned 180", "turned transpose", "turned pool"),
    ]
    assert float(registered["noise 20"]) > float(registered["turned 180"])
    unknown = {(row["method"], row["level"]): row["unknown"] for row in read_csv(tmp_path / "results.csv")}
    assert unknown["pixels", "180"] == "" and float(unknown["registered", "180"]) > float(
        unknown["registered", "20"]
    )


def test_occlusion_and_noise_are_as_defined():
    rng = np.random.default_rng(0)
    amplitude = np.ones((16, 64, 64), np.float32)
    amplitude[:, 20:44, 26:38] = 10
    bright = object_mask(amplitude[0])
    hidden = perturbations.hidden_parts(np.sqrt(amplitude), 0.3, rng)
    assert (hidden & bright).sum((1, 2)) / bright.sum() == pytest.approx(0.3, abs=0.01)
    assert len({tuple(np.argwhere(mask).mean(0).round()) for mask in hidden}) > 4 and not hidden[:, :10].any()

    noisy = perturbations.with_noise(np.sqrt(amplitude), 10, rng)
    assert (noisy**4).mean() / (amplitude**2).mean() == pytest.approx(1.1, abs=0.01)
    replaced = perturbations.corrupted(np.sqrt(amplitude), 0.25, rng) != np.sqrt(amplitude)
    assert (replaced.sum((1, 2)) == 1024).all()
    corner = np.arange(4).reshape(1, 2, 2)
    assert len({perturbations.turned(corner, how).tobytes() for how in (*perturbations.TURNS, "0")}) == 6

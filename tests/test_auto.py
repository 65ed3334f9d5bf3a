"""`auto`, on made-up ground, ships and vehicles, and on measured land cover."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import make_ground, orbit, read_csv
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge as TheirRidge

from experiments import ksweep
from sarjax import ChipClassifier, ChipEncoder, kernel_ridge
from sarjax.calibration import likeliest_temperature, tempered
from sarjax.cli import main
from sarjax.kernel_ridge import Kernel, KernelRidge, balanced, held_out_scores
from sarjax.labelling import cover
from sarjax.methods.auto.config import AutoConfig
from sarjax.methods.auto.trials import Trial
from sarjax.methods.base import Task
from sarjax.pool import Pool

pytestmark = pytest.mark.usefixtures("short_epochs")
(GROUND, KINDS), (NEW, TRUTH) = make_ground(20, seed=0), make_ground(10, seed=1)
FEW = np.where(np.arange(80) < 20, KINDS, -1)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("pools")


@pytest.fixture(scope="module")
def fitted(cache):
    return ChipClassifier(epochs=3, cache=cache).fit(GROUND, FEW)


def test_it_tells_ground_by_texture_and_by_brightness(fitted, tmp_path):
    assert "ground with no central object" in fitted.model_.encoder.note
    assert fitted.score(NEW, TRUTH) > 0.95
    fitted.save(tmp_path / "model")
    np.testing.assert_array_equal(
        ChipClassifier.load(tmp_path / "model").predict_proba(NEW), fitted.predict_proba(NEW)
    )
    np.testing.assert_allclose(fitted.predict_proba(NEW[3:4])[0], fitted.predict_proba(NEW)[3], atol=1e-3)


def test_the_network_learns_with_no_labels():
    encoder = ChipEncoder(epochs=6).fit(GROUND)
    losses = [epoch["loss"] for epoch in encoder.model_.encoder.history.epochs]
    assert losses[-1] < losses[0] - 0.2
    assert encoder.transform(NEW).shape == (40, len(encoder.get_feature_names_out()))


def test_the_order_of_the_pool_does_not_matter_and_its_work_is_done_once(fitted, cache, monkeypatch):
    monkeypatch.delattr("sarjax.methods.auto.describer.pretrain")
    shuffled = ChipClassifier(epochs=3, cache=cache).fit(GROUND[::-1], FEW[::-1])
    np.testing.assert_allclose(shuffled.predict_proba(NEW), fitted.predict_proba(NEW), atol=1e-5)


@pytest.mark.parametrize("gain", [1 / 255, 0.5, 3])
def test_another_gain_is_told_and_the_advice_mends_it(fitted, tmp_path, capsys, gain):
    with pytest.warns(UserWarning, match="another gain"):
        fitted.predict(gain * NEW)
    fitted.save(tmp_path / "model")
    np.save(tmp_path / "new.npy", gain * NEW)
    command = ["predict", f"{tmp_path}/model", f"{tmp_path}/new.npy", f"--out={tmp_path}/p.csv"]
    assert main(command) == 0
    advised = capsys.readouterr().err.partition("which looks like ")[2].strip(".\n")
    assert main([*command, f"--gain={advised}"]) == 0 and "gain" not in capsys.readouterr().err
    assert np.mean([int(row["label"]) for row in read_csv(tmp_path / "p.csv")] == TRUTH) > 0.9


def test_one_dark_class_is_not_taken_for_another_gain(fitted):
    dark, kinds = make_ground(20, seed=2)
    with warnings.catch_warnings(action="error"):
        assert (fitted.predict(dark[kinds == 0]) == 0).all()


def test_chips_that_were_stretched_alone_may_come_at_any_gain():
    classifier = ChipClassifier(epochs=1).fit(GROUND / GROUND.max((1, 2), keepdims=True), FEW)
    gains = np.geomspace(0.01, 100, len(NEW))[:, None, None]
    np.testing.assert_allclose(
        classifier.predict_proba(gains * NEW), classifier.predict_proba(NEW), atol=1e-3
    )


def test_it_finds_a_class_that_only_the_second_band_shows():
    def behind_a_decoy(chips, seed):
        decoys, _ = make_ground(len(chips) // 4, seed)
        return np.stack([np.random.default_rng(seed).permutation(decoys), chips / 10], axis=-1)

    classifier = ChipClassifier(epochs=1).fit(behind_a_decoy(GROUND, 5), FEW)
    assert classifier.score(behind_a_decoy(NEW, 6), TRUTH) > 0.9
    assert "band 2 counts most" in classifier.model_.encoder.note


def test_it_finds_vehicles_in_the_band_that_shows_their_class():
    def behind_a_decoy(seed):
        pixels, labels, _ = orbit(seed)
        return np.stack([3 * np.random.default_rng(seed).permutation(orbit(seed + 5)[0]), pixels], -1), labels

    pixels, labels = behind_a_decoy(0)
    classifier = ChipClassifier(scale="root", epochs=2).fit(pixels, np.where(np.arange(72) % 4, -1, labels))
    assert classifier.score(*behind_a_decoy(1)) > 0.9


def ships(count, seed):
    """Bright hulls of two lengths, at any heading, on chips of any size."""
    rng = np.random.default_rng(seed)
    chips = []
    for label in np.arange(count) % 2:
        side = rng.integers(150, 170)
        rows, columns = np.mgrid[:side, :side] - side / 2
        turned = (rows + 1j * columns) * np.exp(2j * np.pi * rng.random())
        hull = (abs(turned.real) < 45 + 25 * label) & (abs(turned.imag) < 7)
        chips.append(rng.rayleigh(1 + 9 * hull))
    return chips, np.arange(count) % 2


def test_objects_at_any_heading_keep_their_resolution():
    chips, labels = ships(40, seed=0)
    classifier = ChipClassifier(epochs=1).fit(chips, np.where(np.arange(40) < 10, labels, -1))
    assert classifier.model_.encoder.describer.side == 128 and "objects" in classifier.model_.encoder.note
    assert classifier.score(*ships(20, seed=1)) > 0.9


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 8)], ids=["chains", "thin"])
def test_on_vehicles_it_is_chain(rows):
    pixels, labels, _ = orbit()
    auto, chain = (
        ChipClassifier(m, scale="root", epochs=2).fit(pixels[rows], labels[rows]) for m in ("auto", "chain")
    )
    new = orbit(seed=1)[0]
    assert "used chain" in auto.model_.encoder.note
    assert (auto.predict(new) == chain.predict(new)).mean() > 0.97


def test_weights_reach_the_answers(fitted, cache):
    def fit(labels=FEW, class_weight=None, **options):
        return ChipClassifier(epochs=3, cache=cache, class_weight=class_weight).fit(GROUND, labels, **options)

    wrong = np.where(np.arange(80) < 40, KINDS, (KINDS + 1) % 4)
    wrong[20:40] = -1
    np.testing.assert_allclose(
        fit(wrong, sample_weight=np.arange(80) < 20).predict_proba(NEW), fitted.predict_proba(NEW), atol=1e-6
    )
    assert fit(wrong, sample_weight=np.where(np.arange(80) < 20, 1, 0.01)).score(NEW, TRUTH) > 0.9
    assert fit(wrong).score(NEW, TRUTH) < 0.5
    assert (fit(class_weight={2: 50}).predict_proba(NEW)[:, 2] > fitted.predict_proba(NEW)[:, 2]).all()


def regression(seed, count=30):
    rng = np.random.default_rng(seed)
    labels = np.minimum(np.arange(count) % 5, 2)
    features = (rng.normal(size=(count, 6)) / 4 + np.eye(6)[labels]).astype(np.float32)
    return Kernel(np.array([2, 6]), np.array([1.0, 3.0])), features, labels, rng.uniform(0.5, 2, count)


@given(st.integers(0, 99))
def test_the_ridge_is_scikit_learns_and_holds_out_groups_exactly(seed):
    kernel, features, labels, weights = regression(seed)
    gram = kernel(features, features).astype(float)
    wanted = np.eye(3)[labels] - 1 / 3

    def theirs(rows):
        ridge = TheirRidge(0.2, kernel="precomputed")
        return ridge.fit(gram[rows][:, rows], wanted[rows], balanced(labels, weights)[rows]).predict(
            gram[:, rows]
        )

    assert np.ptp(np.bincount(labels, balanced(labels, weights))) < 1e-9
    ours = KernelRidge.fit(kernel, features, labels, weights, 0.2)(features)
    np.testing.assert_allclose(ours, theirs(slice(None)), atol=1e-4)
    groups = np.arange(30) // 4
    held_out = held_out_scores(gram, labels, weights, 0.2, groups)
    np.testing.assert_allclose(held_out[groups == 2], theirs(groups != 2)[groups == 2], atol=1e-4)


def test_many_labels_need_no_square_kernel(monkeypatch):
    kernel, features, labels, weights = regression(0, 600)
    exact = KernelRidge.fit(kernel, features, labels, weights, 0.2)
    monkeypatch.setattr(kernel_ridge, "MOST_CENTRES", 90)
    monkeypatch.setattr(kernel_ridge, "CHUNK", 128)
    approximate = KernelRidge.fit(kernel, features, labels, weights, 0.2)
    assert len(approximate.centres) == 90 and abs(approximate(features) - exact(features)).mean() < 0.03


@pytest.mark.parametrize("copies", [True, False])
def test_a_group_counts_once_if_it_is_copies_and_not_if_its_chips_differ(copies):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 12)
    labels = groups % 2
    noise = rng.normal(size=(480, 2))
    features = (labels[:, None] + (noise[groups] if copies else noise)) / (1 if copies else 4)
    describer = SimpleNamespace(bands=1, kernel=lambda *_: Kernel(np.array([2]), np.ones(1)))
    task = Task.of(Pool(features, ordered=True), labels, groups=groups)
    assert Trial.best(describer, features, task, AutoConfig()).by_group == copies


def test_probabilities_are_less_sure_if_the_hard_class_is_common():
    labels = np.repeat([0, 1], 50)
    logits = 3.0 * np.eye(2)[np.where(np.arange(100) < 20, 1, labels)]  # 20 of class 0 are wrong
    for share in (0.1, 0.9):
        temperature = likeliest_temperature(logits, labels, np.array([share, 1 - share]), imagined=0)
        assert tempered(logits, temperature).max() == pytest.approx(1 - 0.4 * share, abs=0.01)


def test_suggestions_cover_the_clusters_and_then_ask_where_labels_meet():
    kernel = Kernel(np.array([2]), np.ones(1))
    cluster = np.repeat(np.arange(4), [60, 30, 8, 8])
    points = 3 * np.eye(2)[cluster % 2] * (cluster[:, None] // 2 * 2 - 1) + np.random.default_rng(0).normal(
        0, 0.1, (106, 2)
    )
    assert sorted(cluster[cover.Cover(kernel, points, 0.2).worth_labelling(np.full(106, -1), 4)]) == [
        0,
        1,
        2,
        3,
    ]
    line = np.linspace([-1, 0], [1, 0], 101)
    labels = np.full(101, -1)
    labels[[35, 65]] = 0, 1
    assert abs(cover.Cover(kernel, line / 2, 0.2).worth_labelling(labels, 1, waiting=[10, 90])[0] - 50) < 5


def test_five_labels_a_class_give_the_readmes_accuracy_on_land_cover(real_data, tmp_path, no_report):
    data = ["--dataset=folder", f"--data_dir={real_data / 'landcover'}"]
    assert ksweep.main([*data, "--methods=auto", "--shots=5,20", f"--workdir={tmp_path}"]) == 0
    few, more = (float(row["balanced_accuracy"]) for row in read_csv(tmp_path / "results.csv"))
    assert few > 0.66 and more > 0.75

import jax
import numpy as np
import pytest
from conftest import orbit, read_csv

import data_builder
from experiments import ksweep
from sarjax.heads import make_head
from sarjax.matching.config import MatchConfig
from sarjax.matching.registration import Framing
from sarjax.methods import Chain, Registered, load_encoder, save_encoder
from sarjax.methods.chain import student
from sarjax.methods.chain.config import ChainConfig
from sarjax.methods.chain.encoder import forward
from sarjax.training.inference import infer

pytestmark = pytest.mark.usefixtures("short_epochs")
PIXELS, LABELS, _ = orbit()
NEW, TRUTH, _ = orbit(seed=1)
FEW = np.where(np.arange(len(LABELS)) % 24 == 0, LABELS, -1)  # each object's first aspect


@pytest.fixture(scope="module")
def encoder(short_epochs):
    return Chain(epochs=2).fit(PIXELS, FEW)


def test_one_label_a_class_is_enough_for_any_head(encoder):
    features = encoder.transform(PIXELS[FEW >= 0])
    new = encoder.transform(NEW)
    assert make_head("readout").fit(features, FEW[FEW >= 0]).score(new, TRUTH) > 0.95
    assert make_head("svm").fit(encoder.transform(PIXELS), LABELS).score(new, TRUTH) > 0.8
    assert (Registered().fit(PIXELS, FEW).transform(NEW).argmax(1) == TRUTH).mean() < 0.95


def test_chips_are_classified_one_at_a_time(encoder):
    np.testing.assert_allclose(encoder.transform(NEW[5:6])[0], encoder.transform(NEW)[5], atol=1e-4)
    assert encoder.transform(NEW[:0]).shape == (0, 3 + 128)
    assert np.isfinite(encoder.transform(np.zeros((2, 64, 64)))).all()


def test_only_a_pool_with_chains_lets_the_network_answer_alone(encoder):
    assert encoder.cascade and not Chain(epochs=1).fit(PIXELS[::8], LABELS[::8]).cascade


def test_its_scores_come_apart_from_its_features(encoder):
    features, scores = encoder.encode(NEW)
    assert (features.shape, scores.shape) == ((72, 131), (72, 3))
    assert (scores.argmax(1) == TRUTH).mean() > 0.95


def test_the_order_of_the_pool_and_the_numbers_of_the_classes_do_not_matter(encoder):
    order = np.random.default_rng(0).permutation(len(FEW))
    shuffled = Chain(epochs=2).fit(PIXELS[order], np.where(FEW < 0, -1, 5 * FEW + 2)[order])
    np.testing.assert_allclose(
        shuffled.transform(NEW), encoder.transform(NEW), atol=1e-4 if jax.default_backend() == "cpu" else 0.2
    )


def test_it_survives_saving(encoder, tmp_path):
    for name, fitted in (("chain", encoder), ("registered", Registered().fit(PIXELS, FEW))):
        save_encoder(fitted, tmp_path / name)
        np.testing.assert_array_equal(load_encoder(tmp_path / name).transform(NEW), fitted.transform(NEW))


@pytest.mark.parametrize(
    "pixels", [PIXELS[[0, 30]], np.ones((2, 64, 64)), PIXELS[[0, 0]]], ids=["two", "blank", "same"]
)
def test_the_smallest_pools_give_probabilities(pixels):
    features = Chain(epochs=1).fit(pixels, [0, 1]).transform(NEW[:3])
    np.testing.assert_allclose(features[:, :2].sum(1), 1, rtol=1e-5)


def test_the_network_itself_classifies_new_chips():
    encoder = Chain(epochs=20).fit(PIXELS[:48], FEW[:48])
    alone, _ = infer(forward, encoder.cnn, encoder.exemplars.centre(NEW[:48]))
    assert (alone.argmax(1) == TRUTH[:48]).mean() > 0.85  # a silenced network scores a half


def test_it_runs_in_an_experiment_and_every_setting_keys_its_results(tiny, tmp_path, no_report):
    tiny[:] = (
        data_builder.Chips(pixels, labels, np.arange(72).astype(str), azimuth, azimuth, ("a", "b", "c"))
        for pixels, labels, azimuth in (orbit(), orbit(seed=1))
    )
    flags = ["--methods=chain", "--heads=readout,svm", "--shots=1", "--pretrain_epochs=2"]
    assert ksweep.main([*flags, f"--workdir={tmp_path}"]) == 0
    readout, svm = read_csv(tmp_path / "results.csv")
    assert float(readout["accuracy"]) > 0.95 and svm["checkpoint"] == readout["checkpoint"]
    assert float(readout["calibration_error"]) < 0.2
    changed = [Chain(), Chain(matching=MatchConfig(trees=3)), Chain(tuning=ChainConfig(sure=0.5))]
    assert len({str(method.config()) for method in changed}) == 3


def test_it_needs_two_classes():
    with pytest.raises(ValueError, match="two classes"):
        Chain().fit(PIXELS, np.minimum(FEW, 0))


def test_small_classes_are_repeated_and_unreached_chips_left_out():
    *_, labels = student.examples(PIXELS, np.repeat([0, 1, -1], [50, 2, 20]), Framing(2.0), 64)
    assert list(np.bincount(labels)) == [50, 32]


def test_one_label_a_class_gives_the_readmes_accuracy_on_mstar(real_data, tmp_path, no_report):
    pytest.importorskip("tensorflow_datasets")
    data = ["--dataset=mstar_soc", f"--data_dir={real_data / 'mstar'}"]
    assert ksweep.main([*data, "--methods=chain", "--shots=1", f"--workdir={tmp_path}"]) == 0
    assert float(read_csv(tmp_path / "results.csv")[0]["accuracy"]) > 0.993

import numpy as np
import pytest
from conftest import orbit

import data_builder
from sarjax.chains import student
from sarjax.chains.links import linked_pool
from sarjax.chains.registration import Framing
from sarjax.chains.teacher import teach
from sarjax.heads import make_head
from sarjax.methods import Chain, Registered, load_encoder, save_encoder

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
    assert make_head("svm").fit(encoder.transform(PIXELS), LABELS).score(new, TRUTH) > 0.9
    assert (Registered().fit(PIXELS, FEW).transform(NEW).argmax(1) == TRUTH).mean() < 0.95


def test_chips_are_classified_one_at_a_time(encoder):
    np.testing.assert_allclose(encoder.transform(NEW[5:6])[0], encoder.transform(NEW)[5], atol=1e-4)
    assert encoder.transform(NEW[:0]).shape == (0, 3 + 128)
    assert np.isfinite(encoder.transform(np.zeros((2, 64, 64)))).all()


def test_only_a_pool_with_chains_lets_the_network_answer_alone(encoder):
    assert encoder.network.cascade and not Chain(epochs=1).fit(PIXELS[::8], LABELS[::8]).network.cascade


def test_matches_that_are_at_hand_give_the_same_features(encoder):
    images = encoder.network.exemplars.centre(NEW)
    shared = encoder.network.features(images, encoder.network.exemplars.match(images))
    np.testing.assert_allclose(shared, encoder.transform(NEW), atol=1e-5)


def test_the_order_of_the_pool_and_the_numbers_of_the_classes_do_not_matter(encoder):
    order = np.random.default_rng(0).permutation(len(FEW))
    shuffled = Chain(epochs=2).fit(PIXELS[order], np.where(FEW < 0, -1, 5 * FEW + 2)[order])
    np.testing.assert_allclose(shuffled.transform(NEW), encoder.transform(NEW), atol=1e-4)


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


def test_the_network_itself_learns():
    assert Chain(epochs=20).fit(PIXELS[:48], FEW[:48]).history.epochs[-1]["loss"] < 0.55


def test_it_needs_two_classes():
    with pytest.raises(ValueError, match="two classes"):
        Chain().fit(PIXELS, np.minimum(FEW, 0))


def test_small_classes_are_repeated_and_unreached_chips_left_out():
    *_, labels = student.examples(PIXELS, np.repeat([0, 1, -1], [50, 2, 20]), Framing(2.0))
    assert list(np.bincount(labels)) == [50, 32]


def test_one_label_a_class_names_mstars_pool(real_data):
    pytest.importorskip("tensorflow_datasets")
    train, _ = data_builder.load("mstar_depression", real_data / "mstar")
    order, links = linked_pool(train.pixels)
    truth = train.labels[order]
    labels = np.full(len(order), -1)
    labels[np.unique(truth, return_index=True)[1]] = range(4)
    assert (teach(links, labels, seed=0).labels == truth).mean() > 0.99

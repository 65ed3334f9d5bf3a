"""`chain` when shadows fall another way, the depression changes, or a part is hidden."""

import numpy as np
import pytest
from conftest import make_ground, orbit
from hypothesis import given
from hypothesis import strategies as st

import data_builder
from experiments import perturbations, subsets
from sarjax import ChipClassifier
from sarjax.matching.config import MatchConfig
from sarjax.matching.upright import find_turns, turned
from sarjax.methods import Chain

pytestmark = pytest.mark.usefixtures("short_epochs")
PIXELS, LABELS, _ = orbit()
NEW, TRUTH, _ = orbit(seed=1)
FEW = np.where(np.arange(72) % 24 == 12, LABELS, -1)


@given(st.lists(st.integers(0, 3), min_size=72, max_size=72), st.integers(0, 3))
def test_a_pool_is_turned_upright_from_any_mix_of_turns(turns, common):
    mixed = np.where(np.arange(72) % 2, (np.array(turns) % 3 + 1 + common) % 4, common)
    found = find_turns(turned(PIXELS, mixed), MatchConfig())
    assert found["shadows"] and ((found["turns"] + mixed) % 4 == 0).mean() > 0.95


def test_a_pool_with_no_shadows_is_left_as_it_lies():
    found = find_turns(np.sqrt(make_ground(10, seed=0)[0]), MatchConfig())
    assert not found["shadows"] and not found["turns"].any()


@pytest.fixture(scope="module")
def classifier(short_epochs):
    return ChipClassifier(scale="root", epochs=2).fit(turned(PIXELS, np.arange(72) % 2), FEW)


@pytest.mark.parametrize("how", perturbations.TURNS)
def test_turned_chips_keep_their_class_and_are_not_unknown(classifier, how):
    chips = perturbations.turned(NEW, how)
    assert classifier.score(chips, TRUTH) > 0.95
    assert classifier.model_.answer(classifier.model_.pixels(list(chips))).unknown.mean() < 0.15


def test_a_method_that_does_not_turn_chips_calls_turned_ones_unknown():
    model = ChipClassifier("pixels", scale="root").fit(PIXELS, LABELS).model_
    assert model.answer(model.pixels(list(perturbations.turned(NEW, "90")))).unknown.mean() > 0.9


def test_variants_match_a_partly_hidden_object_far_better_than_exemplars(classifier):
    encoder = classifier.model_.encoder.chain
    wide = np.pad(NEW, ((0, 0), (32, 32), (32, 32)), mode="wrap")
    wide[:, :32], wide[:, -32:] = (np.median(NEW, axis=(1, 2), keepdims=True),) * 2
    masks = perturbations.hidden_parts(NEW, 0.3, np.random.default_rng(0))
    images = encoder.exemplars.centre(perturbations.bare_ground(wide, masks))

    def lead(scores):
        own = np.eye(3, dtype=bool)[TRUTH]
        return np.mean(scores[own] - np.where(own, -1, scores).max(1))

    assert (
        lead(encoder.variants.by_class(images)) > 1.3 * lead(encoder.exemplars.match(images).by_class(3)) > 0
    )


@pytest.mark.slow
def test_four_vehicles_at_17_degrees_are_known_at_30(real_data):
    train, test = data_builder.load("mstar_depression", real_data / "mstar")
    labels = np.full(len(train), -1)
    rows = subsets.select(train, "random", 0, shots=1)
    labels[rows] = train.labels[rows]
    assert (
        Chain().fit(train.pixels, labels).encode(test.pixels).scores.argmax(1) == test.labels
    ).mean() > 0.96

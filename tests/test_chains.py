"""The parts of `chain`, on simulated chips and hand-made links."""

import jax
import numpy as np
import pytest
from conftest import orbit
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sarjax import calibration
from sarjax.labelling.chains import worth_labelling
from sarjax.matching import gallery
from sarjax.matching import links as linking
from sarjax.matching.config import MatchConfig
from sarjax.matching.gallery import Gallery, centred_images
from sarjax.matching.grouping import evidence, merge_tree
from sarjax.matching.links import Links, links_of
from sarjax.matching.objects import find_objects
from sarjax.matching.registration import Framing, choose_power, object_centre, relative_amplitude
from sarjax.matching.spreading import has_chains, spread
from sarjax.methods.chain.augment import augment
from sarjax.methods.chain.config import AugmentConfig
from sarjax.pool import Pool

CONFIG = MatchConfig()


def linked_pool(pixels, cache=None):
    pool = Pool(pixels, cache)
    return pool.order, links_of(pool, CONFIG)


def teach(links, labels, seed):
    objects = find_objects(links, CONFIG) if has_chains(links, CONFIG) else None
    return spread(links, objects, labels, np.arange(len(labels)), seed, CONFIG)


PIXELS, LABELS, AZIMUTH = orbit()


def rings(sizes, step=5.0):
    """Objects whose views each match the next three well, and other objects' views badly."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    first, second = np.triu_indices(len(owner), 1)
    near = (owner[first] == owner[second]) & (second - first <= 3)
    kept = near | (np.random.default_rng(0).random(len(near)) < 0.1)
    correlation = np.where(near, 0.8, 0.6)[kept]
    turn = np.where(near, step * (second - first), 3)[kept]
    background = np.full(len(owner), 0.7)
    return Links(first[kept], second[kept], turn < 0, correlation, turn, background, owner < 0, 2, 0), owner


def one_label_each(owner, classes):
    labels = np.full(len(owner), -1)
    labels[np.searchsorted(owner, classes)] = classes
    return labels


@given(st.lists(st.integers(6, 25), min_size=3, max_size=5))
def test_one_label_names_its_whole_object_whatever_the_sizes_and_no_other(sizes):
    links, owner = rings(sizes)
    taught = teach(links, one_label_each(owner, np.arange(len(sizes) - 1)), seed=0)
    np.testing.assert_array_equal(taught.labels, np.where(owner == len(sizes) - 1, -1, owner))


@given(st.integers(0, 999))
def test_no_merge_joins_two_labels(seed):
    links, owner = rings([12, 12])
    labels = np.random.default_rng(seed).choice([-1, -1, 0, 1, 2], len(owner))
    tree = merge_tree(links, labels, CONFIG)
    assert ((tree.label < 0) | (tree.label == tree.label[tree.parent])).all()
    assert tree.size[tree.parent == np.arange(len(tree.parent))].sum() == len(owner)


@pytest.mark.parametrize("turns", [(0, 1), (4, 19)], ids=["none", "random"])
def test_matches_whose_turns_do_not_add_up_are_not_chains_and_carry_no_label(turns):
    links, owner = rings([40, 40])
    links = links._replace(turn=np.random.default_rng(0).uniform(*turns, len(links.turn)))
    links = links._replace(correlation=links.correlation - 0.06)
    labels = one_label_each(owner, [0, 1])
    assert has_chains(rings([20, 20])[0], CONFIG) and not has_chains(links, CONFIG)
    np.testing.assert_array_equal(teach(links, labels, seed=0).labels, labels)


def test_labels_that_contradict_the_chains_lower_the_reliability():
    links, owner = rings([30, 30])
    given = np.arange(60) % 3 == 0
    agreeing, mixed = (teach(links, np.where(given, y, -1), 0) for y in (owner, np.arange(60) % 2))
    assert agreeing.reliability > 0.99 and mixed.reliability < 0.7


def test_suggestions_cover_the_objects_without_a_label():
    links, owner = rings([30, 8, 20, 12])
    nothing = np.full(len(owner), -1)

    def picks(labels, count, **options):
        return worth_labelling(merge_tree(links, labels, CONFIG), len(labels), count, **options)

    assert sorted(owner[picks(nothing, 4)]) == [0, 1, 2, 3]
    assert sorted(owner[picks(one_label_each(owner, [0]), 2, waiting=[35])]) == [
        2,
        3,
    ]
    assert sorted(picks(nothing, 999)) == list(range(len(owner)))


def test_registration_ignores_gain_position_and_the_power_of_the_scale():
    power = choose_power(PIXELS, CONFIG)
    plain = PIXELS[:4]
    assert choose_power(PIXELS**2, CONFIG) == pytest.approx(power / 2, rel=0.01)
    images = centred_images(plain, Framing(power))
    np.testing.assert_allclose(centred_images(50 * plain**2, Framing(power / 2)), images, atol=1e-3)
    moved = centred_images(np.roll(plain, (6, -7), (1, 2)), Framing(power))
    assert Gallery.of(images, CONFIG).correlate(moved, np.arange(4)[:, None], (0,)).min() > 0.95


def test_correlation_is_the_best_over_shifts_at_each_turn():
    images = centred_images(PIXELS[:2], Framing(2.0))
    detail = np.asarray(jax.vmap(lambda image: gallery.detail(CONFIG, image))(images))
    turned = ndimage.rotate(detail[0], -10, reshape=False, order=1, mode="nearest")
    expected = max(
        np.corrcoef(turned[i : i + 48, j : j + 48].ravel(), detail[1, 4:52, 4:52].ravel())[0, 1]
        for i in range(2, 7)
        for j in range(2, 7)
    )
    found = Gallery.of(images, CONFIG).correlate(images, np.array([[1], [0]]), (-10, 10))[0, 0]
    assert abs(found - expected).min() < 1e-3


def test_a_limited_reach_still_finds_a_chips_own_code():
    images = centred_images(np.concatenate([PIXELS, PIXELS[:, ::-1], PIXELS.swapaxes(1, 2)]), Framing(2.0))
    rows, scores = Gallery.of(images, MatchConfig(reach=100)).shortlist(images, 3)
    assert (rows[:, 0] == np.arange(len(images))).mean() > 0.9
    assert (np.diff(scores) <= 0).all()


def test_links_join_close_aspects_find_the_range_axis_and_are_cached(tmp_path, monkeypatch):
    order, links = linked_pool(PIXELS, tmp_path)
    best = np.argsort(-evidence(links, CONFIG))[: len(PIXELS)]
    first = order[links.first[best]]
    second = order[links.second[best]]
    assert (LABELS[first] == LABELS[second]).all() and np.median(abs(AZIMUTH[first] - AZIMUTH[second])) < 10
    assert (links.range_axis, linked_pool(PIXELS.swapaxes(1, 2))[1].range_axis) == (0, 1)

    monkeypatch.delattr(linking, "find_links")
    reversed_order, again = linked_pool(PIXELS[::-1], tmp_path)
    np.testing.assert_array_equal(PIXELS[::-1][reversed_order], PIXELS[order])
    np.testing.assert_array_equal(again.correlation, links.correlation)


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:999], lambda data: bytes(len(data))])
def test_a_damaged_cache_is_made_again(tmp_path, spoil):
    _, links = linked_pool(PIXELS[:9], tmp_path)
    (path,) = tmp_path.glob("links-*.npz")
    whole = path.stat().st_size
    path.write_bytes(spoil(path.read_bytes()))
    np.testing.assert_array_equal(linked_pool(PIXELS[:9], tmp_path)[1].turn, links.turn)
    assert len(dict(np.load(path))) == len(links) and path.stat().st_size == whole
    np.testing.assert_array_equal(linked_pool(PIXELS[:9], path / "cannot be made")[1].turn, links.turn)


def test_near_copies_do_not_break_the_chains():
    noise = np.random.default_rng(0).uniform(0.95, 1.05, (8 * len(PIXELS), 64, 64)).astype(np.float32)
    order, links = linked_pool(np.tile(PIXELS, (8, 1, 1)) * noise)
    truth = np.tile(LABELS, 8)[order]
    labels = np.where(order < 72, np.tile(LABELS, 8)[order], -1)
    labels[order % 12 > 0] = -1
    assert (~links.is_copy).sum() == len(PIXELS)
    assert (teach(links, labels, seed=0).labels == truth).mean() > 0.95


@pytest.mark.parametrize("range_axis", [0, 1])
def test_a_new_look_differs_and_keeps_the_object_in_the_middle(range_axis):
    amplitude = relative_amplitude(np.roll(PIXELS[0], 6, 1), 2.0)
    centre = object_centre(amplitude, CONFIG)
    look = jax.jit(jax.vmap(lambda key: augment(amplitude, centre, key, range_axis, CONFIG, AugmentConfig())))
    looks = np.asarray(look(jax.random.split(jax.random.key(0), 8)))
    assert looks.shape == (8, 48, 48) and looks.std(0).mean() > 0.1
    assert abs(np.mean([ndimage.center_of_mass(look > 1.5) for look in looks], 0) - 23.5).max() < 4


@given(st.floats(0.35, 0.85), st.integers(0, 99))
def test_calibration_meets_its_accuracy_and_keeps_the_answers(accuracy, seed):
    logits = 3 * np.random.default_rng(seed).normal(size=(50, 4))
    probabilities = calibration.tempered(logits, calibration.temperature_for(logits, accuracy))
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.02)
    weakened = calibration.diluted(probabilities, accuracy)
    np.testing.assert_allclose(weakened.sum(1), 1)
    np.testing.assert_array_equal(weakened.argmax(1), logits.argmax(1))

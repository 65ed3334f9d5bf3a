from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_builder import Chips
from experiments.subsets import select

LABELS = np.repeat(np.arange(10), [116, 55, 43, 78, 75, 76, 75, 116, 56, 116])
AZIMUTH = np.random.default_rng(0).integers(10, 80, 806).astype(float)
NAMES = np.array([f"{806 - i:03d}" for i in range(806)])
SAMPLE = Chips(np.zeros((806, 1, 1)), LABELS, NAMES, AZIMUTH, AZIMUTH, tuple("0123456789"))
# Table 4, but for k = 0.60 and 0.75, where the paper's floats round up to 489 and 613.
TOTALS = [43, 85, 127, 166, 203, 245, 288, 327, 369, 405, 447, 486, 528, 571, 608, 647, 689, 731, 773, 806]


@pytest.mark.parametrize("rule", ["random", "azimuth"])
def test_table_4(rule):
    counts = [np.bincount(LABELS[select(SAMPLE, rule, 0, Fraction(i, 20))]).tolist() for i in range(1, 21)]
    assert [sum(row) for row in counts] == TOTALS
    assert counts[0] == [6, 3, 3, 4, 4, 4, 4, 6, 3, 6]
    assert counts[3] == [24, 11, 9, 16, 15, 16, 15, 24, 12, 24]
    assert counts[18] == [111, 53, 41, 75, 72, 73, 72, 111, 54, 111]


@given(st.sampled_from(["random", "azimuth"]), st.integers(0, 99), st.integers(1, 99))
def test_subsets_nest(rule, seed, percent):
    smaller, larger = (set(select(SAMPLE, rule, seed, Fraction(p, 100))) for p in (percent, percent + 1))
    assert set(select(SAMPLE, rule, seed, shots=1)) <= smaller <= larger


def test_azimuth_takes_the_lowest_with_ties_by_name():
    lowest = sorted(range(116), key=lambda i: (AZIMUTH[i], NAMES[i]))
    for shots in range(1, 20):
        assert set(select(SAMPLE, "azimuth", 0, shots=shots)[:shots]) == set(lowest[:shots])


def test_each_seed_has_its_own_draw():
    assert set(select(SAMPLE, "random", 0, shots=5)) != set(select(SAMPLE, "random", 1, shots=5))

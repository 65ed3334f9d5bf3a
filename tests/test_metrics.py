import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sarjax.metrics import FPR_PERCENTS, calibration_error, evaluate


def test_a_case_worked_by_hand():
    probabilities = np.array([[0.9, 0.1, 0], [0.8, 0.2, 0], [0.4, 0.6, 0], [0.3, 0.7, 0]])
    scores = evaluate(np.array([0, 0, 0, 1]), probabilities.argmax(1), probabilities, "abc")
    expected = {"accuracy": 3 / 4, "precision": 3 / 4, "recall": 5 / 6, "f1": (4 / 5 + 2 / 3) / 2}
    expected |= {"roc_auc": 31 / 32, "tpr_at_fpr_10": 3 / 4, "tpr_at_fpr_15": 1, "auc_a": 1, "auc_b": 1}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert np.isnan(scores["auc_c"])


def test_calibration_error_worked_by_hand():
    confidence = np.array([1.0, 0.9, 0.95, 0.55, 0.55])
    correct = np.array([True, False, True, True, True])
    assert calibration_error(confidence, correct) == pytest.approx(3 / 5 * (0.95 - 2 / 3) + 2 / 5 * 0.45)


@given(st.integers(0, 999))
def test_curve_metrics_match_their_definitions_despite_ties(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(50) % 3
    probabilities = rng.dirichlet(np.ones(3), 50).round(1)
    scores = evaluate(labels, probabilities.argmax(1), probabilities, "abc")
    truth = np.eye(3, dtype=bool)[labels]
    positive = probabilities[truth]
    negative = probabilities[~truth]
    assert scores["roc_auc"] == pytest.approx((np.sign(positive[:, None] - negative).mean() + 1) / 2)
    for limit in FPR_PERCENTS:
        allowed = [t for t in [*np.unique(probabilities), 2] if (negative >= t).sum() <= limit]
        assert scores[f"tpr_at_fpr_{limit:02d}"] == pytest.approx((positive >= min(allowed)).mean())

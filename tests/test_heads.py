import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sarjax.heads import make_head
from sarjax.heads.svm import LinearSvm
from sarjax.heads.trees import XGBoost

CLASSICAL = ["svm", "random_forest", "xgboost", "gradient_boosting"]


@pytest.fixture(autouse=True)
def without_xgboost(request):
    """A bare GPU machine may lack it."""
    if "xgboost" in request.node.name.lower():
        pytest.importorskip("xgboost")


@parametrize_with_checks([LinearSvm(), XGBoost(n_estimators=10)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@given(st.integers(2, 6), st.integers(1, 8), st.integers(0, 99))
def test_svm_labels_are_those_of_svc(classes, shots, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(classes * shots, 20))
    y = np.arange(classes * shots) % classes
    test = rng.normal(size=(50, 20))
    ours = LinearSvm().fit(x, y)
    np.testing.assert_array_equal(ours.predict(test), SVC(kernel="linear").fit(x, y).predict(test))
    np.testing.assert_allclose(ours.predict_proba(1e6 * test).sum(1), 1)


@pytest.mark.parametrize("name", CLASSICAL)
def test_heads_learn_and_take_one_label_a_class(name):
    x, y = make_blobs(120, 8, centers=3, random_state=0)
    head = make_head(name).fit(x[:60], y[:60])
    assert isinstance(head[0], StandardScaler)
    assert head.score(x[60:], y[60:]) > 0.9
    first = np.unique(y, return_index=True)[1]
    np.testing.assert_allclose(make_head(name).fit(x[first], y[first]).predict_proba(x).sum(1), 1, rtol=1e-5)


def test_table_3():
    for name in CLASSICAL[1:]:
        assert make_head(name)[-1].get_params().items() >= {"n_estimators": 100, "random_state": 42}.items()
    assert make_head("gradient_boosting")[-1].learning_rate == 0.1
    assert make_head("random_forest", seed=1)[-1].random_state == 43

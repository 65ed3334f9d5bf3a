import jax
import numpy as np
import pytest
from flax import nnx
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from sarjax.heads import PAPER_HEADS, make_head, resolve_heads
from sarjax.heads.architectures import ARCHITECTURES
from sarjax.heads.neural import NeuralHead
from sarjax.models.gan import Gan
from sarjax.training.classification import Adversarial
from sarjax.training.loop import Monitor, train
from sarjax.training.plan import Plan
from sarjax.training.step import flatten
from sarjax.training.validation import hold_out_labelled

X, Y = make_blobs(90, 200, centers=3, cluster_std=3, random_state=0)
FIRSTS = np.unique(Y, return_index=True)[1]
FAMILIES = ["cnn", "resnet18", "unet", "gan", "mobilenet_025", "efficientnet_b0", "linear"]


@parametrize_with_checks([make_head("linear")[-1]])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.slow
def test_each_family_learns_predicts_alone_and_compiles_once(name, caplog):
    head = make_head(name, epochs=12).fit(X[:60], Y[:60])
    assert head.score(X[60:], Y[60:]) > 0.9
    together = head.predict_proba(X)
    np.testing.assert_allclose(head.predict_proba(np.stack([X[70], 50 * X[0]]))[0], together[70], atol=1e-5)

    with jax.log_compiles():  # another seed and size, and then one label a class
        make_head(name, seed=1, epochs=1).fit(X[:37], Y[:37]).predict(X[:9])
        few = make_head(name, seed=2, epochs=2).fit(X[FIRSTS], Y[FIRSTS])
        assert np.isfinite(few.predict_proba(X)).all()
    assert not [message for message in caplog.messages if "Compiling" in message]
    assert list(few[-1].history_.epochs[-1]) == ["loss", "accuracy"]  # nothing could be held out


def test_table_3():
    assert len(resolve_heads(["paper", "svm"])) == 16
    settings = {"learning_rate": 0.001, "epochs": 30, "batch_size": 8, "validation": 0.15, "patience": 5}
    neural = [make_head(name)[-1] for name in PAPER_HEADS if name in ARCHITECTURES]
    assert len(neural) == 12
    assert all(
        isinstance(head, NeuralHead) and head.get_params().items() >= settings.items() for head in neural
    )


def test_validation_is_stratified_and_spares_a_class_with_one_chip():
    labels = np.repeat([0, 1, 2, 3], [1, 2, 6, 100])
    assert np.bincount(labels[hold_out_labelled(labels, 0.15, 0)]).tolist() == [0, 0, 1, 15]
    assert np.bincount(labels[~hold_out_labelled(labels, 0.99, 0)]).tolist() == [1, 1, 1, 1]


def test_the_gans_players_move_at_their_own_rates():
    network = Gan(200, 3, rngs=nnx.Rngs(0))
    layout, before, _ = flatten(network)
    train(
        network, Adversarial(), (np.float32(X[:8]), Y[:8]), np.zeros(8, bool), Plan(1, 8, 1e-3), 0, Monitor()
    )
    for name, old, new in zip(layout.names, before, flatten(network)[1], strict=True):
        rate = 5e-4 if name.startswith("generator") else 1e-3  # the size of Adam's first step
        assert abs(new - old).max() == pytest.approx(rate, rel=0.01)


def test_the_generator_learns_to_imitate_each_class():
    head = make_head("gan", epochs=30, validation=0).fit(X, Y)
    labels = np.arange(30) % 3
    fake = head[-1].network_.generate(labels, jax.random.split(jax.random.key(0), 30))
    judge = make_head("svm")[-1].fit(head[0].transform(X), Y)
    assert judge.score(np.asarray(fake), labels) > 0.9

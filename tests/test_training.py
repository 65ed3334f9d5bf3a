from dataclasses import dataclass

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from sarjax.models.layers import Mlp
from sarjax.training.loop import DivergedError, Monitor, Plan, train
from sarjax.training.step import Objective, Stepper, batches
from sarjax.training.validation import hold_out_pool

X = np.random.default_rng(0).standard_normal((40, 3)).astype(np.float32)
Y = X.sum(1)
LAST_TEN = np.arange(40) >= 30


@dataclass(frozen=True)
class Regression(Objective):
    def loss(self, network, batch, training):
        x, y = batch.arrays
        error = (network(x)[:, 0] - y) ** 2
        return error, error < 1

    def optimizer(self, learning_rate, names):
        return optax.sgd(learning_rate, momentum=0.5)


class SplitRegression(Regression):
    splittable = True


def fit(y=Y, held_out=LAST_TEN, epochs=8, monitor=None, averaged=False):
    network = Mlp((3, 1), rngs=nnx.Rngs(0))
    plan = Plan(epochs, 8, 0.01, patience=3, averaged=averaged)
    history = train(network, Regression(), (X, y), held_out, plan, 0, monitor or Monitor())
    return np.asarray(network(X))[:, 0], history


def test_stops_after_patience_and_keeps_the_best_weights():
    y = np.where(LAST_TEN, -Y, Y)  # learning only ever harms validation
    predicted, history = fit(y)
    assert (history.best, len(history.epochs), history.steps) == (0, 4, 16)
    assert np.mean((predicted - y)[LAST_TEN] ** 2) == pytest.approx(history.epochs[0]["val_loss"], rel=1e-5)


def test_with_nothing_held_out_every_epoch_runs():
    predicted, history = fit(held_out=np.zeros(40, bool), epochs=20)
    assert (history.best, len(history.epochs)) == (19, 20)
    assert np.mean((predicted - Y) ** 2) < history.epochs[-1]["loss"] < history.epochs[0]["loss"] / 10


def test_a_non_finite_loss_is_an_error():
    with pytest.raises(DivergedError, match="epoch 1"):
        fit(Y * np.nan)


def test_averaged_weights_are_the_ones_validated_and_kept():
    predicted, history = fit(averaged=True)
    assert np.mean((predicted - Y)[LAST_TEN] ** 2) == pytest.approx(history.epochs[-1]["val_loss"], rel=1e-4)
    assert history.epochs[-1]["loss"] == fit()[1].epochs[-1]["loss"]  # the steps are unchanged
    assert not np.allclose(predicted, fit()[0])


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize("held_out", [LAST_TEN, np.zeros(40, bool)])
def test_resuming_from_a_snapshot_changes_nothing(tmp_path, held_out, averaged):
    def die(history):
        if len(history.epochs) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(held_out=held_out, averaged=averaged, monitor=Monitor(die, tmp_path, snapshot_seconds=0))
    seen = []
    resumed, history = fit(
        held_out=held_out, averaged=averaged, monitor=Monitor(lambda h: seen.append(len(h.epochs)), tmp_path)
    )
    straight, expected = fit(held_out=held_out, averaged=averaged)
    assert seen == [4, 5, 6, 7, 8]
    assert (history.epochs, history.steps) == (expected.epochs, expected.steps)
    np.testing.assert_array_equal(resumed, straight)


@pytest.mark.parametrize(("objective", "size"), [(Regression(), 8), (SplitRegression(), 8)])
def test_padding_and_splitting_a_batch_leave_the_step_unchanged(objective, size):
    def step(objective, size):
        stepper = Stepper(Mlp((3, 1), rngs=nnx.Rngs(0)), objective)
        scores = stepper.step(next(batches((X, Y), np.arange(5), size, np.random.default_rng(0))), 0.1)
        return jax.tree.leaves((scores, stepper.state))

    for ours, exact in zip(step(objective, size), step(Regression(), 5), strict=True):
        np.testing.assert_allclose(ours, exact, rtol=1e-5)


def test_a_small_pool_spares_no_chip():
    assert [hold_out_pool(n, 0.15, 0).sum() for n in (10, 43, 806)] == [0, 6, 120]

from dataclasses import dataclass
from functools import partial

import numpy as np
import optax
import pytest
from flax import nnx

from sarjax.models.layers import Mlp
from sarjax.training import grouping
from sarjax.training.loop import DivergedError, Monitor, train
from sarjax.training.plan import Plan
from sarjax.training.snapshots import Snapshots
from sarjax.training.step import Objective
from sarjax.training.together import side_by_side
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


def fit(y=Y, held_out=LAST_TEN, epochs=8, monitor=None, averaged=False, seed=0, size=8):
    network = Mlp((3, 1), rngs=nnx.Rngs(seed))
    plan = Plan(epochs, size, 0.01, patience=3, averaged=averaged)
    history = train(network, Regression(), (X[: len(y)], y), held_out, plan, seed, monitor or Monitor())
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
        fit(held_out=held_out, averaged=averaged, monitor=Monitor(die, Snapshots(tmp_path, 0)))
    seen = []
    resumed, history = fit(
        held_out=held_out,
        averaged=averaged,
        monitor=Monitor(lambda h: seen.append(len(h.epochs)), Snapshots(tmp_path)),
    )
    straight, expected = fit(held_out=held_out, averaged=averaged)
    assert seen == [4, 5, 6, 7, 8]
    assert (history.epochs, history.steps) == (expected.epochs, expected.steps)
    np.testing.assert_array_equal(resumed, straight)


@pytest.mark.parametrize("objective", [Regression(), SplitRegression()])
def test_padding_and_splitting_a_batch_leave_the_steps_unchanged(objective):
    def trained(objective, size):
        network = Mlp((3, 1), rngs=nnx.Rngs(0))
        history = train(network, objective, (X[:5], Y[:5]), LAST_TEN[:5], Plan(2, size, 0.1), 0, Monitor())
        return [*network(X)[:, 0], history.epochs[-1]["loss"]]

    np.testing.assert_allclose(trained(objective, 8), trained(Regression(), 5), atol=1e-5)


UNLIKE_RUNS = [
    {},
    {"y": np.where(LAST_TEN, -Y, Y), "seed": 1},  # stops early
    {"y": Y[:7], "held_out": LAST_TEN[:7], "seed": 2},  # is short, and validates on nothing
    {"held_out": LAST_TEN & (Y > 0), "seed": 3},
]


def in_one_program(runs, monitors=None):
    def job(run, monitor):
        try:
            return fit(**run, monitor=monitor)
        except DivergedError as error:
            return error

    monitors = monitors or [Monitor()] * len(runs)
    return side_by_side([partial(job, *each) for each in zip(runs, monitors, strict=True)])


def assert_same_training(one, other):
    np.testing.assert_allclose(one[0], other[0], atol=1e-5)
    assert (one[1].best, one[1].steps) == (other[1].best, other[1].steps)
    assert one[1].epochs == [pytest.approx(epoch, rel=1e-4, abs=1e-6) for epoch in other[1].epochs]


@pytest.mark.parametrize(("averaged", "size"), [(False, 8), (True, 8), (True, 1)])  # 1: over a block of steps
def test_runs_in_one_program_match_the_same_runs_alone(averaged, size, monkeypatch):
    programs = []
    train_runs = grouping.train_runs
    monkeypatch.setattr(grouping, "train_runs", lambda runs: (programs.append(len(runs)), train_runs(runs)))
    runs = [run | {"averaged": averaged, "size": size} for run in [*UNLIKE_RUNS, {"epochs": 2}]]
    *fitted, diverged = in_one_program([*runs, runs[0] | {"y": Y * np.nan}])
    assert sorted(programs) == [1, 5] and isinstance(diverged, DivergedError)
    for run, outcome in zip(runs, fitted, strict=True):
        assert_same_training(outcome, fit(**run))


def test_runs_in_one_program_resume_from_different_epochs(tmp_path):
    def die(epochs, history):
        if len(history.epochs) == epochs:
            raise KeyboardInterrupt

    runs = [run | {"averaged": True} for run in UNLIKE_RUNS]
    folders = [tmp_path / str(i) for i in range(len(runs))]
    with pytest.raises(KeyboardInterrupt):
        in_one_program(runs[:2], [Monitor(partial(die, 3), Snapshots(folder, 0)) for folder in folders[:2]])
    with pytest.raises(KeyboardInterrupt):
        fit(**runs[2], monitor=Monitor(partial(die, 1), Snapshots(folders[2], 0)))
    seen = [[] for _ in runs]
    monitors = [
        Monitor(epochs.append, Snapshots(folder)) for epochs, folder in zip(seen, folders, strict=True)
    ]
    for run, outcome in zip(runs, in_one_program(runs, monitors), strict=True):
        assert_same_training(outcome, fit(**run))
    assert len(seen[0]) + len(seen[1]) == (8 + 4) - (3 + 3) and (len(seen[2]), len(seen[3])) == (7, 8)


def test_a_small_pool_spares_no_chip():
    assert [hold_out_pool(n, 0.15, 0).sum() for n in (10, 43, 806)] == [0, 6, 120]

"""The PyTorch side of the benchmark does the same work as ours."""

from pkgutil import resolve_name

import jax
import numpy as np
import pytest
from conftest import spy

torch = pytest.importorskip("torch", reason="needs the benchmark extra")

from benchmarks import __main__ as command  # noqa: E402
from benchmarks import device, kernels, ours, peer, torch_networks, torch_steps, work  # noqa: E402
from sarjax.heads import HEADS  # noqa: E402
from sarjax.methods import METHODS  # noqa: E402
from sarjax.preprocess import preprocess  # noqa: E402
from sarjax.training.step import flatten  # noqa: E402
from sarjax.training.stepwise import Stepwise  # noqa: E402
from sarjax.transforms import views  # noqa: E402


@pytest.mark.parametrize("case", work.STEPS)
def test_both_sides_have_the_same_parameters_and_batches(case):
    theirs = torch_networks.NETWORKS[case](work.CLASSES)
    params = flatten(ours.trainee(case)[0])[1]
    assert sorted(p.numel() for p in theirs.parameters()) == sorted(p.size for p in params)
    assert work.STEPS[case] == (HEADS | METHODS)[case]().batch_size


def test_both_sides_make_the_same_fixed_views():
    chips = np.random.default_rng(0).random((2, 64, 64), np.float32)
    theirs = torch_steps.views(torch.from_numpy(chips))[1, :7]
    np.testing.assert_allclose(views(preprocess(chips[1]), jax.random.key(0))[:7], theirs, atol=1e-3)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="counts the calls of the CPU's engine")
def test_both_sides_of_a_sweep_take_the_same_steps(tiny, tmp_path, monkeypatch):
    calls = [spy(monkeypatch, Stepwise, "_step"), spy(monkeypatch, torch_steps.Peer, "_step")]
    sweep = work.Sweep.of(*tiny, ["0.5", "1"], [0], ("svm", "gan"), 2)
    rows = [ours.sweep(sweep, "sarjax", tmp_path), peer.sweep(sweep, "tuned", tmp_path)]
    assert len(calls[0]) == len(calls[1]) == 2 * (1 + 2 + 2 + 3)
    assert [row["head"] for row in rows[0]] == [row["head"] for row in rows[1]] == ["svm", "gan"] * 2


@pytest.mark.parametrize(("form", "precision"), [("tuned", torch.float32), ("tuned16", torch.bfloat16)])
def test_a_peer_multiplies_in_its_forms_precision(form, precision):
    head = torch_steps.Peer("linear", work.CLASSES, form)
    features = torch.ones(2, work.FEATURES, device=torch_steps.DEVICE)
    assert head.prepared(torch_steps.logits)(head.network, features).dtype == precision
    assert head.step(features, torch.arange(2, device=torch_steps.DEVICE)).isfinite()


@pytest.mark.parametrize("swap", kernels.SWAPS.values(), ids=kernels.SWAPS)
def test_each_kernel_that_is_timed_has_a_plain_form_of_its_kind(swap):
    plain = resolve_name(swap.plain) if isinstance(swap.plain, str) else swap.plain
    assert callable(plain) == callable(resolve_name(swap.ours)) and swap.case in work.STEPS


def test_the_command_times_a_pretraining(tiny, capsys):
    assert command.main(["--cases=pretrain", "--dataset=simulated", "--epochs=1"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("pretext on 24 chips, 2 steps: ")


def test_the_command_prints_its_ratios(capsys):
    assert command.main(["--cases=linear", "--peers=plain", "--turns=1"]) == 0
    name, mine, theirs, ratio, *_ = capsys.readouterr().out.splitlines()[-1].split()
    assert name == "linear" and float(ratio) == pytest.approx(float(theirs) / float(mine), rel=0.02, abs=0.01)


@pytest.mark.slow
def test_the_check_of_a_device_agrees_with_the_cpu(capsys):
    assert device.main(["--noratios"]) == 0
    assert capsys.readouterr().out.count("agrees") == 5

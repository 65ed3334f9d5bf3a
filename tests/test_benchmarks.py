"""The PyTorch side of the benchmark does the same work as ours."""

import jax
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the benchmark extra")

from benchmarks import steps, torch_networks, torch_steps  # noqa: E402
from sarjax.preprocess import preprocess  # noqa: E402
from sarjax.transforms import views  # noqa: E402


@pytest.mark.parametrize("case", steps.CASES)
def test_both_sides_have_the_same_parameters(case):
    special = {
        "pretext": lambda _: torch_networks.table_2(9),
        "simclr": lambda _: torch_networks.simclr_network(),
    }
    peer = (torch_networks.HEADS | special)[case](steps.CLASSES)
    ours = steps.ours(case)[0].state.params
    assert sorted(p.numel() for p in peer.parameters()) == sorted(p.size for p in ours)


def test_both_sides_make_the_same_fixed_views():
    chips = np.random.default_rng(0).random((2, 64, 64), np.float32)
    theirs = torch_steps.views(torch.from_numpy(chips))[1, :7]
    np.testing.assert_allclose(views(preprocess(chips[1]), jax.random.key(0))[:7], theirs, atol=1e-3)


def test_the_command_prints_its_ratios(capsys):
    assert steps.main(["--cases=linear,gan", "--turns=1"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]] == ["step", "linear", "gan"]

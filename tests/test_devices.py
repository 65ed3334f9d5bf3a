"""Several devices give what one gives. JAX fixes its devices at the start, so these run in a new process."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from conftest import ROOT, make_chips, read_csv, spy
from flax import nnx

from experiments import ksweep
from sarjax.methods import load_encoder
from sarjax.methods.simclr import SimclrObjective
from sarjax.models.layers import ConvNorm
from sarjax.training import batched
from sarjax.training.inference import in_batches
from sarjax.training.loop import Monitor, train
from sarjax.training.plan import Plan
from sarjax.training.step import flatten
from sarjax.training.stepwise import Stepwise


class Small(nnx.Module):
    def __init__(self):
        self.layer = ConvNorm(1, 4, 3, 8, rngs=nnx.Rngs(0))

    def __call__(self, images, training):
        return self.layer(images[..., None], training).reshape(len(images), -1)


class SeveralDevices:
    __test__ = os.environ.get("JAX_NUM_CPU_DEVICES") == "4"

    @pytest.mark.parametrize(("size", "used"), [(8, 4), (6, 3)])
    def test_negatives_and_batch_statistics_span_the_whole_batch(self, size, used, monkeypatch):
        def trained(monitor):
            network = Small()
            plan = Plan(2, size, 1.0, whole_batches=True)
            data = (make_chips(6, seed=0).pixels,)
            history = train(network, SimclrObjective(), data, np.zeros(18, bool), plan, 0, monitor)
            return jax.tree.leaves((flatten(network)[1:], [epoch["loss"] for epoch in history.epochs]))

        alone = trained(Monitor())
        calls = spy(monkeypatch, batched, "_train")
        for one, other in zip(alone, trained(Monitor(devices=tuple(jax.devices()))), strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)
        (chips,) = calls[0][4][0].arrays
        assert [shard.data.shape[2] for shard in chips.addressable_shards] == [size // used] * used

    def test_a_data_parallel_pretraining_matches_one_device(self, tiny, tmp_path, no_report, monkeypatch):
        calls = spy(monkeypatch, batched, "_train")
        losses = []
        for flag in ("nodata_parallel", "data_parallel"):
            flags = ["--methods=pretext", "--tasks=T0,T1", "--k=1", "--pretrain_epochs=1", f"--{flag}"]
            assert ksweep.main([*flags, f"--workdir={tmp_path / flag}"]) == 0
            (epoch,) = load_encoder(*(tmp_path / flag).glob("encoders/*")).history.epochs
            losses.append([epoch["loss"], epoch["val_loss"]])
        assert len(calls) == 1
        np.testing.assert_allclose(*losses, rtol=1e-3)

    def test_independent_runs_spread_and_match_one_device(self, tiny, tmp_path, no_report, monkeypatch):
        def scores(*flags):
            folder = tmp_path / str(flags)
            common = ["--methods=pixels", "--heads=linear", "--head_epochs=3"]
            assert ksweep.main([*common, "--k=1", "--seeds=0,1,2,3", f"--workdir={folder}", *flags]) == 0
            return [read_csv(folder / row["predictions"]) for row in read_csv(folder / "results.csv")]

        alone = scores("--jobs=1")
        calls = spy(monkeypatch, Stepwise, "keep")
        assert scores() == alone
        assert len({engine.bests()[0][0][0].device for engine, _ in calls}) > 1

    def test_helper_threads_stay_on_their_jobs_device(self):
        with jax.default_device(jax.devices()[2]):
            used = in_batches(lambda rows: rows + jax.numpy.ones(1).device.id, np.zeros(200))
        assert set(used) == {2}


@pytest.mark.skipif(SeveralDevices.__test__, reason="this is the new process")
@pytest.mark.slow
def test_on_four_cpu_devices():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "5 passed" in done.stdout and not done.returncode, done.stdout + done.stderr

"""The code that runs when JAX has a GPU, checked on whatever device is here."""

from functools import partial
from queue import PriorityQueue

import jax
import numpy as np
import pytest
from conftest import spy
from flax import nnx

from experiments import ksweep
from experiments.workers import LocalWorkers
from sarjax.heads import make_head
from sarjax.models.layers import ConvNorm, WithLogits
from sarjax.models.pretext_cnn import PretextEncoder
from sarjax.models.resnet import ResNet18
from sarjax.ops.pooling import max_pool
from sarjax.training import batched, together
from sarjax.training.classification import Probe
from sarjax.training.loop import Monitor, train
from sarjax.training.plan import Plan
from sarjax.training.step import flatten


@pytest.mark.parametrize("build", [PretextEncoder, ResNet18])
def test_encoders_agree_between_their_cpu_and_gpu_forms(build, monkeypatch):
    network = build(rngs=nnx.Rngs(0))
    chips = np.random.default_rng(0).random((2, 64, 64), np.float32)
    features = {}
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        traced = jax.jit(lambda chips: network(chips)).trace(chips)
        assert ("conv_general_dilated" in str(traced.jaxpr)) == (backend == "gpu")
        features[backend] = traced.lower().compile()(chips)
    np.testing.assert_allclose(features["cpu"], features["gpu"], atol=1e-4)


@pytest.mark.parametrize(("backend", "device"), [("cpu", "cpu"), ("gpu", "cuda")])
def test_xgboost_is_asked_to_use_the_device_that_jax_has(backend, device, monkeypatch):
    xgboost = pytest.importorskip("xgboost")
    asked = []
    train = xgboost.train

    def on_the_cpu(settings, *arguments):
        asked.append(settings["device"])
        return train(settings | {"device": "cpu"}, *arguments)

    monkeypatch.setattr(xgboost, "train", on_the_cpu)
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    make_head("xgboost").fit(np.eye(4), [0, 0, 1, 1])
    assert asked == [device]


class Body(nnx.Module):
    features = 4

    def __init__(self, rngs):
        self.full = ConvNorm(2, 4, 3, rngs=rngs)
        self.depthwise = ConvNorm(4, None, 3, 2, rngs=rngs)

    def __call__(self, x, training):
        return self.depthwise(max_pool(jax.nn.relu(self.full(x, training)), (3, 3)), training).mean((1, 2))


@pytest.mark.parametrize("memory_heavy", [False, True])  # a call for each step, or a loop over steps
def test_convolutional_runs_in_one_gpu_program_match_the_cpus_runs_alone(memory_heavy, monkeypatch):
    def trained(seed):
        rng = np.random.default_rng(seed)
        rngs = nnx.Rngs(seed)
        count = 11 + 9 * seed
        data = rng.standard_normal((count, 8, 8, 2), np.float32), rng.integers(3, size=count)
        network = WithLogits(Body(rngs), 3, rngs=rngs)
        plan = Plan(2, 4, 1e-2, averaged=True)
        train(network, Probe(), data, np.arange(count) < 3, plan, seed, Monitor())
        return jax.tree.leaves(flatten(network)[1:])

    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    monkeypatch.setattr(Probe, "memory_heavy", memory_heavy)
    loops = spy(monkeypatch, batched, "_train")
    alone = [trained(seed) for seed in range(2)]
    assert bool(loops) == memory_heavy
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    grouped = together.side_by_side([partial(trained, seed) for seed in range(2)])
    for one, other in zip(*map(jax.tree.leaves, (alone, grouped)), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_a_gpu_batches_the_neural_heads_and_leaves_the_rest_to_the_host(
    tiny, tmp_path, no_report, monkeypatch
):
    queued = {}
    submit = LocalWorkers.submit

    def noted(workers, batch, *arguments):
        puts = spy(monkeypatch, PriorityQueue, "put")
        future = submit(workers, batch, *arguments)
        queue = {id(workers._for_devices): "device", id(workers._for_host): "host"}[id(puts[0][0])]
        queued.setdefault(batch[0].head, set()).add(queue)
        return future

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:1])
    monkeypatch.setattr(LocalWorkers, "submit", noted)
    programs = spy(monkeypatch, together, "train_runs")
    flags = ["--methods=pixels", "--heads=svm,linear", "--k=0.5,1", "--seeds=0,1", "--head_epochs=2"]
    assert ksweep.main([*flags, f"--workdir={tmp_path}"]) == 0
    assert [len(runs) for (runs,) in programs] == [4]
    assert queued == {None: {"device"}, "linear": {"device"}, "svm": {"host"}}

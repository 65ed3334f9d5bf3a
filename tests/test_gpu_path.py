"""The code that runs when JAX has a GPU, checked on whatever device is here."""

from concurrent.futures import wait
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
from sarjax.ops import convolution
from sarjax.ops.pooling import max_pool
from sarjax.ops.precision import current_precision, in_precision
from sarjax.training import batched, grouping, together
from sarjax.training.classification import Probe
from sarjax.training.devices import Threads
from sarjax.training.loop import Monitor, TrainingRun, train
from sarjax.training.plan import Plan
from sarjax.training.step import flatten


@pytest.mark.parametrize("build", [PretextEncoder, ResNet18])
def test_encoders_agree_between_their_cpu_and_gpu_forms(build, monkeypatch):
    network = build(rngs=nnx.Rngs(0))
    chips = np.random.default_rng(0).random((2, 64, 64), np.float32)
    monkeypatch.setattr(convolution, "_GPU_GATHERED", 2**16)  # so that a GPU's layers take both forms
    features = {}
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        traced = jax.jit(lambda chips: network(chips)).trace(chips)
        assert ("conv_general_dilated" in str(traced.jaxpr)) == (backend == "gpu")
        features[backend] = traced.lower().compile()(chips)
    np.testing.assert_allclose(features["cpu"], features["gpu"], atol=1e-4)


@pytest.mark.parametrize(("backend", "device"), [("cpu", "cpu"), ("gpu", "cuda:0")])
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
    programs = spy(monkeypatch, grouping, "train_runs")
    flags = ["--methods=pixels", "--heads=svm,linear", "--k=0.5,1", "--seeds=0,1", "--head_epochs=2"]
    assert ksweep.main([*flags, f"--workdir={tmp_path}"]) == 0
    assert [len(runs) for (runs,) in programs] == [4]
    assert queued == {None: {"device"}, "linear": {"device"}, "svm": {"host"}}


def probes(*sizes):
    def run(seed, count):
        rng = np.random.default_rng(seed)
        rngs = nnx.Rngs(seed)
        data = rng.standard_normal((count, 8, 8, 2), np.float32), rng.integers(3, size=count)
        network = WithLogits(Body(rngs), 3, rngs=rngs)
        return TrainingRun(network, Probe(), data, np.zeros(count, bool), Plan(1, 4, 1e-2), seed, Monitor())

    return [run(seed, count) for seed, count in enumerate(sizes)]


@pytest.mark.parametrize(("memory", "programs"), [(np.inf, [4]), (2.5, [2, 2]), (0.5, [1] * 4)])
def test_runs_share_a_program_only_if_they_fit(memory, programs, monkeypatch):
    runs = probes(8, 8, 8, 8)
    trained = []
    monkeypatch.setattr(grouping, "train_runs", lambda runs: trained.append(len(runs)))
    monkeypatch.setattr(
        grouping, "device_memory", lambda: memory * grouping.bytes_needed(runs[0]) / grouping.ROOM
    )
    assert grouping.train_like_runs(runs) == [None] * 4 and trained == programs


def test_a_program_waits_until_it_fits_beside_the_others(monkeypatch):
    def start(needed):
        with grouping.reserving(needed):
            return needed

    monkeypatch.setattr(grouping, "device_memory", lambda: 10 / grouping.ROOM)
    with Threads() as threads:
        with grouping.reserving(6):
            large = threads.submit(start, 5)
            assert threads.submit(start, 4).result() == 4
            assert not wait([large], 0.1).done
        assert large.result() == 5


def test_running_out_of_memory_retries_with_fewer(monkeypatch):
    def weights(runs):
        return jax.tree.leaves([flatten(run.network)[1] for run in runs])

    alone = probes(8, 8, 8)
    for run in alone:
        grouping.train_runs([run])
    runs = probes(8, 8, 8)
    epoch = batched.Batched.epoch

    def with_little_memory(engine, training, validation):
        if len(training) > 2:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return epoch(engine, training, validation)

    monkeypatch.setattr(batched.Batched, "epoch", with_little_memory)
    assert grouping.train_like_runs(runs) == [None] * 3
    for one, other in zip(weights(alone), weights(runs), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_helper_threads_keep_the_callers_precisions():
    with jax.default_matmul_precision("high"), in_precision("bfloat16"), Threads() as threads:
        seen = threads.submit(lambda: (jax.default_matmul_precision.value, current_precision()))
    assert seen.result() == ("high", "bfloat16")


def test_a_gpus_mixed_products_have_float32_gradients(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    network = WithLogits(Body(nnx.Rngs(0)), 3, rngs=nnx.Rngs(0))
    with in_precision("bfloat16"):
        traced = jax.jit(jax.grad(lambda network, x: network(x).sum())).trace(
            network, np.ones((2, 8, 8, 2), "f")
        )
    assert "bf16" in traced.lower(lowering_platforms=("cuda",)).as_text()
    assert {leaf.dtype for leaf in jax.tree.leaves(traced.out_info)} == {np.dtype("float32")}

"""The code that runs when JAX has a GPU, checked on whatever device is here."""

import jax
import numpy as np
import pytest
from flax import nnx

from sarjax.heads import make_head
from sarjax.models.pretext_cnn import PretextEncoder
from sarjax.models.resnet import ResNet18


@pytest.mark.parametrize("build", [PretextEncoder, ResNet18])
def test_encoders_agree_between_their_cpu_and_gpu_forms(build, monkeypatch):
    network, chips = build(rngs=nnx.Rngs(0)), np.random.default_rng(0).random((2, 64, 64), np.float32)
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
    asked, train = [], xgboost.train

    def on_the_cpu(settings, *arguments):
        asked.append(settings["device"])
        return train(settings | {"device": "cpu"}, *arguments)

    monkeypatch.setattr(xgboost, "train", on_the_cpu)
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    make_head("xgboost").fit(np.eye(4), [0, 0, 1, 1])
    assert asked == [device]

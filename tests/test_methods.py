import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from conftest import ROOT, make_chips

from sarjax.checkpoint import CheckpointError
from sarjax.methods import METHODS, Pretext, Random, load_encoder, save_encoder

PIXELS = make_chips(8, seed=0).pixels


def test_pretext_learns_and_repeats_itself():
    encoder = Pretext(epochs=6).fit(PIXELS)
    losses = [epoch["val_loss"] for epoch in encoder.history.epochs]
    assert min(losses) < 0.8 * np.log(9)
    features = encoder.transform(PIXELS)
    assert features.shape == (24, 2048)
    assert not np.allclose(features, Random().fit(PIXELS).transform(PIXELS))
    if jax.default_backend() == "cpu":
        np.testing.assert_array_equal(Pretext(epochs=6).fit(PIXELS).transform(PIXELS), features)


def test_one_task_gives_the_untrained_encoder_and_says_so():
    method = Pretext(tasks=("zoom",))
    assert "untrained" in method.note
    np.testing.assert_array_equal(
        method.fit(PIXELS).transform(PIXELS), Random().fit(PIXELS).transform(PIXELS)
    )


def test_a_chips_features_do_not_depend_on_the_others():
    encoder = Random().fit(PIXELS)
    many = encoder.transform(np.concatenate([PIXELS] * 6))
    np.testing.assert_allclose(encoder.transform(PIXELS[5:6])[0], many[125], atol=1e-5)
    assert encoder.transform(PIXELS[:0]).shape == (0, 2048)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (PIXELS[0], "shape"),
        (PIXELS[:, :32], "smaller"),
        (PIXELS * np.nan, "finite"),
        (PIXELS * 1j, "complex"),
    ],
)
def test_bad_arrays_are_refused(pixels, message):
    with pytest.raises(ValueError, match=message):
        Pretext().fit(pixels)


@pytest.mark.parametrize("name", ["pretext", "random", "pixels"])
def test_encoders_survive_saving(tmp_path, name):
    encoder = (Pretext(epochs=1) if name == "pretext" else METHODS[name]()).fit(PIXELS, seed=3)
    save_encoder(encoder, tmp_path / "encoder")
    restored = load_encoder(tmp_path / "encoder")
    assert (restored.method, restored.history) == (encoder.method, encoder.history)
    np.testing.assert_array_equal(restored.transform(PIXELS), encoder.transform(PIXELS))
    with pytest.raises(FileExistsError):
        save_encoder(encoder, tmp_path / "encoder")


def test_a_checkpoint_restores_on_other_devices(tmp_path):
    """Saved from here (a GPU, if there is one) to four CPUs, and from all four of them back."""
    encoder = Random().fit(PIXELS, seed=3)
    save_encoder(encoder, tmp_path / "one")
    script = """
import sys, jax
from flax import nnx
from sarjax.methods import load_encoder, save_encoder
encoder = load_encoder(sys.argv[1] + "/one")
everywhere = jax.NamedSharding(jax.make_mesh((4,), ("x",)), jax.P())
nnx.update(encoder.network, jax.device_put(nnx.state(encoder.network), everywhere))
save_encoder(encoder, sys.argv[1] + "/four")
"""
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, env=env, check=True)
    np.testing.assert_array_equal(
        load_encoder(tmp_path / "four").transform(PIXELS), encoder.transform(PIXELS)
    )


def test_unusable_checkpoints_are_named(tmp_path):
    with pytest.raises(CheckpointError, match="not a checkpoint"):
        load_encoder(tmp_path)
    save_encoder(Random().fit(PIXELS), tmp_path / "encoder")
    for path in (tmp_path / "encoder" / "arrays").rglob("manifest.ocdbt"):
        path.write_bytes(b"spoilt")
    with pytest.raises(CheckpointError, match="damaged"):
        load_encoder(tmp_path / "encoder")
    (tmp_path / "encoder" / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(CheckpointError, match="upgrade"):
        load_encoder(tmp_path / "encoder")

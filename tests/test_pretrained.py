import os
import shutil

import numpy as np
import pytest
from conftest import FIXTURES, orbit, read_csv

pytest.importorskip("safetensors", reason="needs the pretrained extra")

from experiments import ksweep
from sarjax import ChipClassifier, backbones

TINY = FIXTURES / "tiny-dinov2"
(PIXELS, LABELS, _), (NEW, _, _) = orbit(), orbit(seed=1)


def test_it_gives_the_originals_tokens():
    """Hugging Face's own model, with random weights, wrote the fixture and its tokens."""
    images = np.sin(np.arange(2 * 42 * 42 * 3).reshape(2, 42, 42, 3) ** 1.5 / 999).astype(np.float32)
    np.testing.assert_allclose(backbones.load(str(TINY), 42)(images), np.load(TINY / "tokens.npy"), atol=1e-4)


def test_a_published_model_gives_the_originals_tokens():
    if not (name := os.environ.get("SARJAX_TEST_BACKBONE")):
        pytest.skip("needs a download: set SARJAX_TEST_BACKBONE, as docs/development.md describes")
    torch = pytest.importorskip("torch")
    original = pytest.importorskip("transformers").AutoModel.from_pretrained(name).eval()
    images = np.random.default_rng(0).normal(size=(2, 126, 126, 3)).astype(np.float32)
    with torch.no_grad():
        theirs = original(
            torch.from_numpy(images).permute(0, 3, 1, 2), output_hidden_states=True
        ).hidden_states
    np.testing.assert_allclose(backbones.load(name, 126)(images), np.stack(theirs[1:]), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("method", ["pretrained", "auto"])
def test_a_model_file_stands_alone(method, tmp_path):
    folder = shutil.copytree(TINY, tmp_path / "backbone")
    rng = np.random.default_rng(0)
    labels = np.arange(24) % 2
    chips = rng.rayleigh(size=(24, 32, 32, 2)) * np.array([[1, 1], [1, 3]])[labels, None, None]
    classifier = ChipClassifier(method, backbone=folder, epochs=1).fit(chips[:12], labels[:12])
    assert classifier.score(chips[12:], labels[12:]) == 1
    classifier.save(tmp_path / "model")
    shutil.rmtree(folder)
    restored = ChipClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(restored.predict_proba(chips), classifier.predict_proba(chips))
    assert method == "pretrained" or "backbone" in restored.model_.encoder.note


def test_it_is_a_row_in_an_experiment_keyed_by_its_weights(tiny, tmp_path, no_report):
    folder = shutil.copytree(TINY, tmp_path / "backbone")

    def row():
        flags = ["--methods=pretrained", f"--backbone={folder}", "--k=1", f"--workdir={tmp_path}/work"]
        assert ksweep.main(flags) == 0
        return read_csv(tmp_path / "work/results.csv")[0]

    first = row()
    config = folder / "config.json"
    config.write_text(config.read_text().replace("1e-06", "1e-02"))
    assert first["head"] == "ridge" and first["checkpoint"] != row()["checkpoint"]


def test_with_no_connection_the_message_says_how_to_give_a_folder(monkeypatch):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ValueError, match=r"model\.safetensors from .*--backbone=FOLDER"):
        ChipClassifier(backbone="someone/some-model").fit(PIXELS, LABELS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": FIXTURES}, "nor a folder with config.json"),
        ({"method": "chain", "backbone": TINY}, "not for chain"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ChipClassifier(**settings).fit(PIXELS, LABELS)

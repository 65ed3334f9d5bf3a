import json
import pickle

import numpy as np
import pytest
from conftest import make_chips, orbit
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sarjax import ChipClassifier, ChipEncoder, LabelledKFold
from sarjax.checkpoint import CheckpointError
from sarjax.classifier.head import Head, HeadChoice
from sarjax.heads import make_head
from sarjax.methods import Encoding

pytestmark = pytest.mark.usefixtures("short_epochs")
PIXELS, LABELS, _ = orbit()
NEW, TRUTH, _ = orbit(seed=1)
SOME = np.where(np.arange(72) % 4 == 0, LABELS, -1)


@pytest.fixture(scope="module")
def fitted(short_epochs):
    names = np.array(["a", "b", "c", -1], object)[SOME]
    return ChipClassifier(scale="root", epochs=2).fit(PIXELS, names)


def test_unlabelled_chips_are_no_class_and_count_in_no_score(fitted):
    assert list(fitted.classes_) == ["a", "b", "c"]
    truth = np.array(["a", "b", "c", "-1"])[np.where(SOME < 0, -1, TRUTH)]
    assert fitted.score(NEW, truth) == np.mean(fitted.predict(NEW[::4]) == truth[::4]) > 0.9
    with pytest.raises(ValueError, match="no labelled chip"):
        fitted.score(NEW, np.full(72, -1))


def test_folds_test_each_labelled_chip_once_and_no_other():
    folds = list(LabelledKFold(3).split(PIXELS, SOME))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(0, 72, 4))
    assert all(len(train) + len(test) == 72 and set(SOME[test]) == {0, 1, 2} for train, test in folds)


def test_cross_validation_and_pipelines_take_chips_of_any_size(tmp_path):
    ragged = [np.pad(chip**2, (i % 3, i % 3), "reflect") for i, chip in enumerate(PIXELS)]
    classifier = ChipClassifier(epochs=1, cache=tmp_path)
    assert cross_val_score(classifier, ragged, SOME, cv=LabelledKFold(2), error_score="raise").min() > 0.6
    pipeline = make_pipeline(ChipEncoder("pixels"), SVC()).fit(PIXELS**2, LABELS)
    assert pipeline.score(NEW**2, TRUTH) > 0.6
    pipeline[0].save(tmp_path / "encoder")
    np.testing.assert_array_equal(
        ChipEncoder.load(tmp_path / "encoder").transform(NEW), pipeline[0].transform(NEW)
    )
    with pytest.raises(ValueError, match="encoder alone"):
        ChipClassifier.load(tmp_path / "encoder")


def test_clones_are_unfitted_and_copies_agree(fitted, tmp_path):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(NEW)
    fitted.save(tmp_path / "model")
    for copy in (ChipClassifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert (copy.scale, copy.epochs) == ("root", 2)
        np.testing.assert_array_equal(copy.predict_proba(NEW), fitted.predict_proba(NEW))
        np.testing.assert_array_equal(copy.novelty(NEW), fitted.novelty(NEW))


@pytest.mark.parametrize("method", ["registered", "pixels"])
def test_an_object_that_was_never_seen_is_novel(method):
    classifier = ChipClassifier(method, scale="root").fit(PIXELS[:48], SOME[:48])
    assert roc_auc_score(TRUTH == 2, classifier.novelty(NEW)) > 0.9
    unknown = classifier.unknown(NEW)
    assert unknown[TRUTH == 2].mean() > 0.3 and unknown[TRUTH < 2].mean() < 0.1


@pytest.mark.parametrize(("method", "head"), [("registered", None), ("registered", "svm"), ("pixels", None)])
def test_confidence_follows_what_the_labels_are_worth(method, head):
    def confidence(labels):
        classifier = ChipClassifier(method, head=head, scale="root").fit(PIXELS, labels)
        return classifier.predict_proba(NEW).max(1).mean()

    half = np.where(np.arange(72) % 2, -1, LABELS)
    nonsense = np.where(half < 0, -1, np.random.default_rng(0).permutation(LABELS))
    assert confidence(nonsense) < 0.5 and confidence(half) > 0.65  # chance is a third


@pytest.mark.parametrize(
    ("method", "head"), [("pretext", None), ("simclr", None), ("supervised", None), ("pixels", "gan")]
)
@pytest.mark.slow
def test_each_kind_of_network_fits_saves_and_answers(method, head, tmp_path):
    chips = make_chips(7, seed=1)
    classifier = ChipClassifier(method, head, scale="root", epochs=2).fit(chips.pixels, chips.labels)
    assert classifier.score(chips.pixels, chips.labels) > 0.6  # chance is a third
    classifier.save(tmp_path / "model")
    restored = ChipClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(restored.predict_proba(NEW), classifier.predict_proba(NEW))


def test_numpys_integers_and_generators_are_settings_like_any_other(tmp_path):
    for seed in (np.int64(3), np.random.RandomState(0)):
        encoder = ChipEncoder("random", window=np.int64(64), band=np.int64(1), random_state=seed).fit(PIXELS)
        encoder.save(tmp_path / "model")
    pipeline = make_pipeline(encoder, SVC()).set_output(transform="default")
    assert len(pipeline[0].get_feature_names_out()) == encoder.transform(NEW).shape[1]


def test_saving_again_keeps_permissions_and_links(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    (tmp_path / "model").chmod(0o600)
    (tmp_path / "link").symlink_to("model")
    fitted.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "model").stat().st_mode & 0o777 == 0o600


def test_an_interrupted_save_leaves_the_old_model(fitted, tmp_path, monkeypatch):
    fitted.save(tmp_path / "model")
    before = (tmp_path / "model").read_bytes()

    def interrupted(file, **_):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fitted.save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seen.sizes": np.array([print])}, "damaged"),  # it would need unpickling
        ({"encoder.exemplars-codes": np.zeros(1)}, "damaged"),
        ({"sarjax_model": np.array(json.dumps({"format_version": 99}))}, "upgrade sarjax"),
    ],
)
def test_unusable_models_are_named(fitted, tmp_path, change, message):
    fitted.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as stored:
        arrays = dict(stored) | change
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(CheckpointError, match=f"model.npz.*{message}"):
        ChipClassifier.load(tmp_path / "model.npz")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["svm", "random_forest", "gradient_boosting", "xgboost", "linear"])
def test_a_frozen_head_gives_the_same_probabilities(name, classes):
    x, y = make_blobs(91, 8, centers=classes, cluster_std=8, random_state=0)
    x = x.astype(np.float32)
    head = make_head(name, epochs=2, n_estimators=10).fit(x[:41], y[:41])
    fitted = HeadChoice(name, settings={"epochs": 2, "n_estimators": 10}).fit(Encoding(x[:41]), y[:41])
    restored = Head.restore(fitted.state()).probabilities(Encoding(x))
    np.testing.assert_array_equal(restored.argmax(1), head.predict(x))
    np.testing.assert_allclose(np.sort(restored), np.sort(head.predict_proba(x)), atol=1e-4)


@pytest.mark.parametrize(
    ("chips", "message"),
    [
        (PIXELS.reshape(72, -1), "chip 0: "),
        (-PIXELS, "chip 0: its values.*cannot be --scale=amplitude"),
        (PIXELS[:5], "inconsistent"),
    ],
)
def test_bad_arrays_are_refused(chips, message):
    with pytest.raises(ValueError, match=message):
        ChipClassifier().fit(chips, SOME)

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, orbit, read_csv, write_chips
from PIL import Image
from test_formats import phoenix

pytest.importorskip("tensorflow_datasets")

from data_builder import DataError, download, load, mstar, sample
from experiments import ksweep
from sarjax.heads import make_head
from sarjax.methods import Pixels

TRAIN, TEST = zip(*sample.TABLE_1.values(), strict=True)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    attempts = []
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *arguments, **_: attempts.append(arguments))
    yield
    assert not attempts


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository in SAMPLE's layout. Each rendering and kind has its own grey level."""
    root = tmp_path_factory.mktemp("SAMPLE")
    for level, place in enumerate(["qpm/real", "qpm/synth", "decibel/real"], start=1):
        Image.new("L", (128, 128), 51 * level).save(root / "chip.png")
        for label, (train, test) in sample.TABLE_1.items():
            folder = root / "png_images" / place / label
            folder.mkdir(parents=True)
            for i in range(train + test):
                angles = f"elevDeg_{14 + i % 3 if i < train else 17:03d}_azCenter_{10 + i:03d}_22"
                shutil.copy(
                    root / "chip.png", folder / f"{label}_{folder.parent.name}_A_{angles}_serial_b01.png"
                )
    (root / "mat_files").mkdir()
    (root / "mat_files" / "large.mat").write_text("never needed")
    git(root, "init", "-q")
    git(root, "config", "uploadpack.allowFilter", "true")
    git(root, "add", "png_images", "mat_files")
    git(root, "commit", "-qm", "Add chips")
    return root


@pytest.fixture
def classes(repository, tmp_path):
    return shutil.copytree(repository / "png_images/qpm/real", tmp_path / "classes")


def test_sample_is_table_1(repository):
    train, test = load("sample", repository)
    assert (tuple(np.bincount(train.labels)), tuple(np.bincount(test.labels))) == (TRAIN, TEST)
    assert (len(train), len(test), train.classes[-1], train.simulated) == (806, 539, "zsu23", False)
    assert (set(train.elevation), set(test.elevation)) == ({14, 15, 16}, {17})
    assert train.names[0] == "2s1/2s1_real_A_elevDeg_014_azCenter_010_22_serial_b01.png"
    assert train.azimuth[0] == pytest.approx(10.22)
    np.testing.assert_allclose(train.pixels, 0.2)
    np.testing.assert_allclose(load("sample_decibel", repository)[0].pixels, 0.6)
    with pytest.raises(DataError, match="holds the qpm images"):
        load("sample_decibel", repository / "png_images/qpm/real")


def test_an_edit_is_noticed_even_with_the_same_size_and_date(classes):
    path = min((classes / "2s1").iterdir())
    for level in (102, 255):
        before = path.stat()
        Image.new("L", (128, 128), level).save(path, compress_level=0)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert load("sample", classes)[0].pixels[0, 0, 0] == pytest.approx(level / 255)


def test_bad_copies_are_refused_by_name(classes, tmp_path):
    path = min((classes / "m1").iterdir())
    (path.parent / f"._{path.name}").write_text("a stray file")
    path.write_bytes(b"not a PNG")
    with pytest.raises(DataError, match=f"{path.name} cannot be read"):
        load("sample", classes)
    path.unlink()
    shutil.rmtree(classes / "t72")
    with pytest.raises(DataError, match="m1 train has 77 of 78; t72 train has 0 of 56; t72 test has 0 of 52"):
        load("sample", classes)
    with pytest.raises(DataError, match="absent is not a folder"):
        load("sample", tmp_path / "absent")


def test_the_download_takes_only_the_pinned_pngs_and_only_once(repository, tmp_path, monkeypatch):
    remote = shutil.copytree(repository, tmp_path / "remote")
    monkeypatch.setattr(sample, "REPOSITORY", remote.as_uri())
    monkeypatch.setattr(sample, "COMMIT", git(remote, "rev-parse", "HEAD"))
    git(remote, "rm", "-qr", "png_images/qpm/real/m1")
    git(remote, "commit", "-qm", "Move past the pinned commit")
    blobs = set()
    run = download._git

    def note_blobs(clone, *arguments):
        run(clone, *arguments)
        objects = git(clone, "cat-file", "--batch-all-objects", "--batch-check").splitlines()
        blobs.update(line for line in objects if " blob " in line)

    monkeypatch.setattr(download, "_git", note_blobs)
    assert len(load("sample")[0]) == 806
    assert len(blobs) == 1  # the one image that all measured qpm chips here share
    shutil.rmtree(remote)
    assert len(load("sample")[1]) == 539
    with pytest.raises(DataError, match="git could not download"):
        load("sample_decibel")


def test_mstar_discs_with_raw_chips_and_jpegs(tmp_path, monkeypatch):
    monkeypatch.setattr(mstar.MstarDepression, "COUNTS", {"2S1": (2, 1), "T72": (1, 1)})
    wanted = [
        "17_deg/col2/scene1/2s1",
        "30_DEG/COL2/SCENE1/2S1",
        "TRAIN/17_DEG/T72/SN_132",
        "30_DEG/COL2/SCENE1/A64",
    ]
    others = [
        "17_DEG/COL2/SCENE1/A64",
        "30_DEG/COL2/SCENE3/A64",
        "17_DEG/T72/SN_812",
        "45_DEG/COL2/SCENE1/2S1",
    ]
    for name in wanted + others:
        folder = tmp_path / "DISC" / name
        folder.mkdir(parents=True)
        (folder / "HB001.015").write_bytes(phoenix(np.pad(np.full((64, 64), 9.0), 47)))
        (folder / "INDEX.HTM").write_text("")
        Image.new("L", (158, 158), 64).save(folder / "HB001.JPG")
    Image.new("L", (128, 129), 64).save(tmp_path / "DISC" / wanted[0] / "HB002.015.jpeg")
    train, test = load("mstar_depression", tmp_path)
    assert list(train.names) == ["2S1/HB001.015", "2S1/HB002.015.jpeg", "T72/HB001.015"]
    np.testing.assert_allclose(train.pixels.mean((1, 2)), [3, np.sqrt(64 / 255), 3], rtol=1e-5)
    np.testing.assert_array_equal(train.azimuth, [12.5, np.nan, 12.5])
    assert list(test.elevation) == [30, 30]


@pytest.mark.parametrize(("name", "sizes"), [("mstar_soc", (2747, 2425)), ("mstar_depression", (1128, 1151))])
def test_real_mstar(real_data, name, sizes):
    train, test = load(name, real_data / "mstar")
    assert (len(train), len(test)) == sizes
    assert not set(train.names) & set(test.names)


def test_simulated_chips_have_samples_shape_and_are_hard():
    train, test = load("simulated")
    assert (tuple(np.bincount(train.labels)), tuple(np.bincount(test.labels))) == (TRAIN, TEST)
    assert (set(train.elevation), set(test.elevation), train.simulated) == ({14, 15, 16}, {17}, True)
    assert 10 <= train.azimuth.min() < train.azimuth.max() <= 80
    features = Pixels().fit(train.pixels).transform
    few, everything = (make_head("svm").fit(features(c.pixels), c.labels) for c in (train[::20], train))
    assert few.score(features(test.pixels), test.labels) < 0.55
    assert everything.score(features(test.pixels), test.labels) > 0.75


def test_loading_imports_neither_jax_nor_tensorflow():
    script = (
        "import sys, data_builder as d; d.load('simulated'); print({'jax', 'tensorflow'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"


def test_some_classes_can_be_chosen_and_are_still_counted(classes):
    shutil.rmtree(classes / "t72")
    with pytest.raises(DataError, match="give --classes=2s1,bmp2,btr70,m1,m2,m35,m548,m60,zsu23"):
        load("sample", classes)
    train, test = load("sample", classes, classes=["M2", "m1"])
    assert (train.classes, len(train), len(test)) == (("m1", "m2"), 78 + 75, 51 + 53)
    for chosen, cause in (
        (["m1", "t72"], "t72 train has 0"),
        (["m1", "m3"], "'m3'"),
        (["m1"], "at least two"),
    ):
        with pytest.raises(DataError, match=cause):
            load("sample", classes, classes=chosen)


def test_sample_synthetic_trains_on_synthetic_chips_and_tests_on_measured(repository):
    train, test = load("sample_synthetic", repository, classes=["bmp2", "btr70"])
    assert (len(train), len(test), set(train.elevation), set(test.elevation)) == (98, 101, {14, 15, 16}, {17})
    np.testing.assert_allclose(train.pixels, 0.4)
    np.testing.assert_allclose(test.pixels, 0.2)
    with pytest.raises(DataError, match="2s1 train has 0 of 116"):
        load("sample_synthetic", repository / "png_images/qpm/real")


@pytest.mark.parametrize(
    ("builder", "counts"),
    [
        (mstar.MstarSocFull, [3671, 3203]),
        (mstar.MstarConfiguration, [996, 2710]),
        (mstar.MstarVersion, [996, 3569]),
        (mstar.MstarDepression45, [1128, 1212]),
        (mstar.MstarSocDepression, [2747, 1151]),
    ],
)
def test_each_protocol_finds_its_published_counts_on_the_discs(builder, counts, real_data):
    splits = [source.split for source in builder(source_dir=real_data / "mstar").sources]
    assert [splits.count("train"), splits.count("test")] == counts


def test_variants_are_scored_by_serial_and_over_the_classes_tested(real_data, tmp_path, no_report):
    flags = ["--dataset=mstar_configuration", f"--data_dir={real_data}/mstar", "--classes=BRDM_2,T72"]
    assert ksweep.main([*flags, "--methods=pixels", "--shots=20", f"--workdir={tmp_path}"]) == 0
    (row,) = read_csv(tmp_path / "results.csv")
    serials = {name[16:]: float(value) for name, value in row.items() if name.startswith("accuracy_of_T72/")}
    assert list(serials) == ["A32", "A62", "A63", "A64", "S7"]
    assert np.average(list(serials.values()), weights=[572, 573, 573, 573, 419]) == pytest.approx(
        float(row["accuracy"])
    )
    assert row["recall"] == row["accuracy"] == row["balanced_accuracy"] and row["recall_BRDM_2"] == "nan"


@pytest.mark.parametrize("dataset", ["simulated", "folder"])
def test_unlabelled_chips_join_every_pool_unless_they_copy_a_test_chip(dataset, tmp_path, no_report, caplog):
    train, test = load("simulated", size=128, classes=["simulated_1", "simulated_2"])
    flags = [f"--dataset={dataset}", "--classes=simulated_1,simulated_2"]
    if dataset == "folder":
        for name, chips in (("train", train), ("test", test)):
            write_chips(tmp_path / "set" / name, chips.pixels[::4], chips.labels[::4], chips.classes)
        flags.append(f"--data_dir={tmp_path}/set")
    write_chips(tmp_path / "more", [*orbit()[0][:5], test.pixels[0, 10:110, 10:110]], [0] * 6)
    flags += [f"--unlabeled={tmp_path}/more", "--methods=pixels", f"--workdir={tmp_path}/runs"]
    assert ksweep.main([*flags, "--shots=2", "--pool=subset"]) == 0
    (row,) = read_csv(tmp_path / "runs/results.csv")
    pool = json.loads((tmp_path / "runs" / row["split"]).read_text())["pool"]
    assert row["n_train"] == "4" and pool[4:] == [f"unlabeled/a/00{i}.png" for i in range(5)]
    assert "Left out 1 unlabelled chip(s)" in caplog.text

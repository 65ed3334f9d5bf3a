"""Folders, tables and files as people keep them, through the command."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
from conftest import FIXTURES, orbit, read_csv, write_chips
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat
from test_formats import gdal, hdf5, matlab_73, pages, tiff

import data_builder
from data_builder import DataError
from data_builder.label_table import LabelTable
from experiments import ksweep
from sarjax import ChipClassifier
from sarjax.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
(PIXELS, LABELS, _), (NEW, TRUTH, _) = orbit(), orbit(seed=1)


def sarjax(*arguments):
    return main(list(map(str, arguments)))


def fit(root, *flags, status=0):
    """A quick model, and how many chips it was fitted on."""
    out = root.parent / f"{root.name}.model"
    assert sarjax("fit", root, "--method=registered", f"--out={out}", *flags) == status
    if not status:
        classifier = ChipClassifier.load(out)
        return list(classifier.classes_), len(classifier.model_.seen["fingerprints"])


@pytest.fixture(scope="module", params=["simulated", "mstar"])
def clean(request, tmp_path_factory):
    """A model, some test chips' amplitudes, and its labels for them."""
    if request.param == "mstar":
        pytest.importorskip("tensorflow_datasets")
        train, test = data_builder.load("mstar_soc", request.getfixturevalue("real_data") / "mstar", size=96)
        pixels, labels, new = (
            train.pixels[train.labels < 3],
            train.labels[train.labels < 3],
            test.pixels[:740:31],
        )
    else:
        pixels, labels, new = PIXELS, LABELS, np.pad(NEW[::3], ((0, 0), (16, 16), (16, 16)), "reflect")
    model = tmp_path_factory.mktemp("clean") / "model"
    classifier = ChipClassifier("registered").fit(pixels**2, labels)
    classifier.save(model)
    answers = classifier.predict(new**2)
    assert len(set(answers)) == 3
    return model, np.float32(new**2 / new.max() ** 2 + 1e-4), answers


def one_by_one(suffix, write):
    return lambda folder, chips: [
        write(folder / f"{row:02d}.{suffix}", chip) for row, chip in enumerate(chips)
    ]


def parts(chip):
    turned = chip * np.exp(2j * np.pi * np.random.default_rng(0).random(chip.shape))
    return np.float32([turned.real, turned.imag])


def with_hot_pixel(path, chip):
    levels = np.uint16(np.round(1000 * chip))
    levels[30, 30] = 65535
    Image.fromarray(levels).save(path)


def with_border(path, chip):
    decibels = 20 * np.log10(chip) - 5
    decibels[:, :19] = 0
    tiff(path, decibels)


FORMS = {
    "iq": (one_by_one("tif", lambda p, x: gdal(p, parts(x))), "--scale=iq"),
    "named iq": (one_by_one("img", lambda p, x: gdal(p, parts(x), "ENVI", names=["i_VV", "q_VV"])),),
    "scaled": (
        one_by_one("tif", lambda p, x: gdal(p, np.int16(2e3 * np.log10(x[None])), scale=0.01)),
        "--scale=decibel",
    ),
    "border": (one_by_one("tif", with_border), "--scale=decibel"),
    "denoised": (
        one_by_one("tif", lambda p, x: tiff(p, x**2 - np.percentile(x**2, 10))),
        "--scale=intensity",
    ),
    "hot pixel": (one_by_one("png", with_hot_pixel),),
    "turned": (one_by_one("tif", lambda p, x: tiff(p, np.rot90(x), extratags=[(274, "H", 1, 6)])),),
    "second band": (one_by_one("mat", lambda p, x: savemat(p, {"vh": x[::-1], "vv": x})), "--band=2"),
    "matlab 7.3": (one_by_one("mat", lambda p, x: matlab_73(p, chip=x)),),
    "npy": (lambda folder, chips: np.save(folder / "chips.npy", chips),),
    "hdf5": (lambda folder, chips: hdf5(folder / "chips.h5", chips=chips),),
    "pages": (lambda folder, chips: pages(folder / "chips.tif", chips[..., None]),),
}


@pytest.mark.parametrize("form", FORMS)
def test_chips_in_any_form_get_the_clean_chips_labels(clean, tmp_path, form):
    model, chips, expected = clean
    write, *flags = FORMS[form]
    write(tmp_path, chips)
    assert sarjax("predict", model, tmp_path, *flags, f"--out={tmp_path}/.out.csv") == 0
    assert [int(row["label"]) for row in read_csv(tmp_path / ".out.csv")] == expected.tolist()


def test_a_stack_goes_from_a_table_to_predictions_by_name(tmp_path):
    (tmp_path / "chips").mkdir()
    np.save(tmp_path / "chips/all.npy", PIXELS**2)
    rows = "".join(f"all.npy[{row}],{'abc'[LABELS[row]]}\n" for row in range(0, 72, 2))
    (tmp_path / "labels.csv").write_text(f"filename,class\n{rows}")
    assert fit(tmp_path / "chips", f"--labels={tmp_path}/labels.csv") == (["a", "b", "c"], 72)
    chip = f"{tmp_path}/chips/all.npy[31]"
    assert sarjax("predict", tmp_path / "chips.model", chip, f"--out={tmp_path}/p.csv") == 0
    assert [(row["path"], row["label"]) for row in read_csv(tmp_path / "p.csv")] == [(chip, "b")]


def test_splits_are_never_classes_and_fit_leaves_the_test_alone(tmp_path, capsys):
    root = tmp_path / "data"
    for name, rows in (
        ("Training", slice(0, None, 3)),
        ("valid", slice(1, None, 3)),
        ("test_set", slice(2, None, 3)),
    ):
        write_chips(root / name, PIXELS[rows], LABELS[rows])
    assert fit(root) == (["a", "b", "c"], 48)
    assert sarjax("evaluate", tmp_path / "data.model", root, f"--out={tmp_path}/out") == 0
    assert {row["path"].split("/")[0] for row in read_csv(tmp_path / "out/predictions.csv")} == {"test_set"}
    assert fit(root / "test_set")[1] == 24
    shutil.rmtree(root / "test_set")
    train, test = data_builder.load("folder", root)
    assert (train.classes, len(train), test.names[0]) == (("a", "b", "c"), 24, "valid/a/000.png")


@pytest.mark.parametrize("layout", ["{rendering}/{label}/{row}.png", "{label}/{row}_{rendering}.png"])
def test_include_chooses_a_rendering(tmp_path, capsys, layout):
    for rendering, power in (("qpm", 1), ("linear", 2)):
        for row in range(0, 72, 6):
            path = tmp_path / "data" / layout.format(rendering=rendering, label="abc"[LABELS[row]], row=row)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.uint8(255 * (PIXELS[row] / PIXELS[row].max()) ** power)).save(path)
    assert fit(tmp_path / "data", "--include=*QPM*", "--scale=root") == (["a", "b", "c"], 12)
    fit(tmp_path / "data", "--include=*.tif", status=2)
    assert "--include=*.tif matches no chip" in capsys.readouterr().err


def test_files_that_disagree_on_their_bands_are_counted(tmp_path, capsys):
    paths = write_chips(tmp_path / "data", PIXELS[::8], LABELS[::8])
    for path in paths[:2]:
        gdal(path.with_suffix(".tif"), PIXELS[:2])
    fit(tmp_path / "data", "--band=1", status=2)
    error = capsys.readouterr().err
    assert "9 have 1" in error and "2 have 2" in error


def test_a_scale_that_most_chips_look_unlike_is_refused():
    with pytest.raises(DataError, match="look linear"):
        ChipClassifier(scale="decibel").fit(PIXELS**2, LABELS)


def test_a_folder_with_no_chip_says_what_it_holds(tmp_path, capsys):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/scene.SAFE.zip").write_text("")
    fit(tmp_path / "data", status=2)
    assert "1 .zip, such as" in capsys.readouterr().err


def test_an_old_model_is_not_silently_given_what_it_was_fitted_without(tmp_path, capsys):
    gdal(tmp_path / "plain.tif", PIXELS[:1])
    gdal(tmp_path / "scaled.tif", PIXELS[:1], scale=2, offset=1)
    assert sarjax("predict", FIXTURES / "trained-2/pixels-svm.model", tmp_path, f"--out={tmp_path}/.p") == 1
    assert "ignored its scale and offset; fit it again" in capsys.readouterr().err
    assert [row["path"] for row in read_csv(tmp_path / ".p")] == [str(tmp_path / "plain.tif")]


@pytest.mark.parametrize("header", ["File,Class", "image_path,category", "id,File Name,label"])
@pytest.mark.parametrize("name", ["b/1.png", "1.png", "1", "../chips/b/1.png", "{root}/b/1.png"])
def test_a_table_names_chips_in_any_usual_way(tmp_path, monkeypatch, header, name):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    root = type(tmp_path)("../chips")
    chips = [root.absolute() / name for name in ("a/0.png", "b/1.png", "b/0.png")]
    row = "7," * header.startswith("id") + name.format(root=tmp_path / "chips")
    (tmp_path / "t.csv").write_text(f"{header}\n{row},x\n")
    assert list(LabelTable.read(tmp_path / "t.csv").match(root, chips)) == [chips[1]]
    (tmp_path / "t.csv").write_text("path,label\n0.png,x\n")
    with pytest.raises(DataError, match=r"line 2: 0\.png could be"):
        LabelTable.read(tmp_path / "t.csv").match(root, chips)


@settings(max_examples=300)
@given(
    st.text(",;\"\n\r\t\0 \\/.[]0a='é", max_size=30),
    st.sampled_from(["", "path,label\n", "file;class;group\n"]),
)
def test_any_text_is_read_as_a_table_or_refused(tmp_path_factory, text, header):
    root = tmp_path_factory.getbasetemp()
    (root / "fuzzed.csv").write_text(header + text)
    with suppress(DataError):
        assert set(LabelTable.read(root / "fuzzed.csv").match(root, [root / "a"], partial=True)) <= {
            root / "a"
        }


def test_mstar_in_train_and_test_class_folders(tmp_path, monkeypatch):
    mstar = pytest.importorskip("data_builder.mstar")
    monkeypatch.setattr(mstar.MstarSoc, "COUNTS", {"BMP2": (2, 1), "BTR_60": (1, 1)})
    for name in (
        "train/BMP2(SN_9563)/1",
        "train/bmp2/2",
        "train/BMP2/SN_C21/3",
        "train/BTR-60/1",
        "Test/BMP2/1",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (128, 128), 9).save(tmp_path / f"{name}.jpeg")
    with pytest.raises(DataError, match="BTR_60 test has 0 of 1"):
        data_builder.load("mstar_soc", tmp_path)
    shutil.copytree(tmp_path / "train/BTR-60", tmp_path / "Test/btr60")
    train, test = data_builder.load("mstar_soc", tmp_path)
    assert (list(train.labels), list(test.elevation)) == ([0, 0, 1], [15, 15])


def test_two_polarisations_go_from_a_table_to_an_evaluation_with_scenes_apart(real_data, tmp_path, no_report):
    root = real_data / "dual_pol"
    files = [path for path in sorted(root.glob("*/*")) if path.name.startswith(("Cargo", "Tanker"))]

    def table(name, paths):
        rows = "".join(f"{p.parent.name}/{p.name},{p.name.split('_')[0]},{p.parent.name}\n" for p in paths)
        (tmp_path / name).write_text(f"path,label,group\n{rows}")
        return f"--labels={tmp_path / name}"

    flags = ["--dataset=folder", f"--data_dir={root}", "--scale=intensity", table("all.csv", files)]
    assert ksweep.main([*flags, "--methods=pixels", "--k=1", f"--workdir={tmp_path}/work"]) == 0
    split = json.loads(next(tmp_path.glob("work/splits/*")).read_text())
    trained, tested = ({name.split("/")[0] for name in split[side]} for side in ("pool", "test"))
    assert trained and tested and not trained & tested

    known = table("train.csv", [path for path in files if path.parent.name in trained])
    only = [f"--include={scene}" for scene in trained]
    assert sarjax("fit", root, known, *only, "--scale=intensity", "--epochs=1", f"--out={tmp_path}/m") == 0
    new = table("test.csv", [path for path in files if path.parent.name in tested])
    assert sarjax("evaluate", tmp_path / "m", root, new, f"--out={tmp_path}/out") == 0
    assert json.loads((tmp_path / "out/metrics.json").read_text())["n_test"] == len(split["test"])
    assert ChipClassifier.load(tmp_path / "m").model_.reading.bands == 2

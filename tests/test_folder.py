import unicodedata

import numpy as np
import pytest
from conftest import orbit, write_chips
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import data_builder
from data_builder import DataError
from data_builder.label_table import LabelTable
from data_builder.paths import chip_files
from data_builder.reading import Chip, Reading
from data_builder.table_edits import edited
from data_builder.window import choose_window, needed_window, object_mask

PIXELS, LABELS, _ = orbit()


def frame(chip, window):
    return Reading(window=window).frame(Chip(chip[..., None], 1, 0, ""))


@given(st.integers(4, 150), st.integers(4, 150), st.sampled_from([16, 64, 100]), st.booleans())
def test_any_chip_is_framed_finitely_with_its_centre_kept(height, width, window, holes):
    chip = np.random.default_rng(0).uniform(1, 2, (height, width)).astype(np.float32)
    chip[0, : width * holes] = np.nan
    chip[height // 2, width // 2] = 1000
    framed = frame(chip, window)
    assert framed.shape == (64, 64) and np.isfinite(framed).all() and framed.min() > 0
    assert abs(np.argwhere(framed == 1)[0] - 31.5).max() <= 64 / window + 1


def test_padding_looks_like_the_ground_and_never_repeats_the_object():
    chip = np.random.default_rng(0).rayleigh(size=(30, 40)).astype(np.float32)
    chip[2:8, 2:8] = 30
    amplitude = frame(chip, 64) ** 2
    assert amplitude[:12].mean() == pytest.approx(amplitude[30:45, 25:50].mean(), rel=0.1)
    assert (amplitude > 0.5).sum() == 36 and not object_mask(amplitude)[:12].any()


@pytest.mark.parametrize(("side", "extent", "expected"), [(190, 30, 64), (190, 100, 112), (32, 10, 32)])
def test_the_window_holds_the_objects(side, extent, expected):
    chip = np.pad(np.full((extent, extent), 10.0), (side - extent) // 2, constant_values=1)
    assert choose_window([needed_window(chip)]) == expected


def test_a_split_keeps_near_copies_together_and_ignores_names(tmp_path, caplog):
    paths = write_chips(tmp_path / "one", PIXELS, LABELS)
    for path in paths:
        Image.fromarray(np.asarray(Image.open(path))[3:, 2:] // 2).save(
            path.with_name(f"{path.stem}-again.png")
        )
    (paths[-1].parent / "wrong.png").write_bytes(paths[0].read_bytes())
    train, test = data_builder.load("folder", tmp_path / "one")
    assert "wrong.png" in caplog.text and len(train) + len(test) == 2 * len(paths) - 1
    assert list(np.bincount(test.labels)) == pytest.approx([12] * 3, abs=1)
    assert not {n[:-4].removesuffix("-again") for n in train.names} & {
        n[:-4].removesuffix("-again") for n in test.names
    }

    for number, path in enumerate(sorted(chip_files(tmp_path / "one"), reverse=True)):
        path.rename(path.with_name(f"x{number}.png"))
    np.testing.assert_array_equal(data_builder.load("folder", tmp_path / "one")[1].pixels, test.pixels)
    assert not np.array_equal(
        data_builder.load("folder", tmp_path / "one", split_seed=1)[1].names, test.names
    )


def test_train_and_test_folders_never_share_a_chip(tmp_path, caplog):
    write_chips(tmp_path / "Train", PIXELS[:48], LABELS[:48], ["Tank/serial 1", "Camión"])
    write_chips(
        tmp_path / "TEST", PIXELS[20:30], LABELS[20:30], ["tank", unicodedata.normalize("NFD", "camión")]
    )
    for stray in ("Thumbs.db", ".DS_Store", "._0.png", "notes.txt"):
        (tmp_path / "Train/Camión" / stray).write_text("stray")
    train, test = data_builder.load("folder", tmp_path)
    assert (train.classes, len(train), len(test)) == (("Camión", "Tank"), 38, 10)
    assert "10 chip(s) are both trained and tested on" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: (root / "empty").mkdir(), "empty holds no chip"),
        (lambda root: (root / "loose.png").touch(), "loose.png is in no class folder"),
        (lambda root: (root / "a/broken.png").touch(), "broken.png cannot be read"),
    ],
)
def test_bad_folders_are_refused_by_name(tmp_path, spoil, message):
    write_chips(tmp_path, PIXELS[::6], LABELS[::6])
    spoil(tmp_path)
    with pytest.raises(DataError, match=message):
        data_builder.load("folder", tmp_path)


def labels_in(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    chips = [tmp_path / name for name in ("día 1/a.png", "=b.png", "c.png")]
    found = LabelTable.read(tmp_path / "labels.csv").match(tmp_path, chips)
    return [found[chip].label if chip in found else None for chip in chips]


@pytest.mark.parametrize(
    "text",
    [
        "path,label\ndía 1/a.png,7\n'=b.png,T-72\nc.png,\n",
        "\ufeffPath;Label\r\n;\r\ndía 1\\A.PNG;7,0\r\n\r\n=b.png; T-72 \r\nc.png;-1\r\ngone.png;\r\n",
        'My labels, May\n\nlabel\tnote\tpath\n7.0\t"a\nb"\t./di\u0301a 1/a.png\nT-72\t\t=b.png\n\t\tc.png',
        'sep=;\n"path";"label";\n"día 1/a.png";"7";\n=b.png;T-72\n=b.png;t-72\nc.png',
    ],
)
def test_a_table_from_a_spreadsheet_reads_like_a_clean_one_and_takes_more_rows(tmp_path, text):
    assert labels_in(tmp_path, text) == ["7", "T-72", ""]
    table = edited(LabelTable.read(tmp_path / "labels.csv"), {}, [{"path": "-d, e.png"}])
    table.file.write_bytes(table.text.encode())
    assert (tmp_path / "labels.csv").read_bytes().startswith(text.encode())
    assert LabelTable.read(tmp_path / "labels.csv").rows[-1][1:3] == ("-d, e.png", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c.png,a", "no header row"),
        ("path,label\ngone.png,a", "line 2: gone.png is not a chip"),
        ("path,label\nc.png,a\nc.png,b", "line 3: c.png is both a and b"),
        ("path,label\nc.png,a,b", "line 2, has more cells"),
        ('path,label\nc.png,"a\n=b.png,b', "not valid CSV"),
        ("path,label\n,a", "no path"),
        ("path,label\ndía 1/a.png,a".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(DataError, match=f"labels.csv.*{message}"):
        labels_in(tmp_path, text)

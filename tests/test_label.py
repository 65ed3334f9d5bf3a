"""`sarjax label` with no browser: the table, the sitting and the server."""

import csv
import io

import numpy as np
import pytest
from conftest import make_ground, orbit, read_csv, write_chips
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from data_builder import DataError, folders, table_edits
from data_builder.label_table import LabelTable
from data_builder.reading import Reading
from sarjax.cli import label, main
from sarjax.labelling.ledger import Ledger, Mark
from sarjax.methods import Auto
from sarjax.page.app import Desk, make_app

PIXELS, TRUTH, _ = orbit()


def open_ledger(root, table):
    return Ledger(table, root, folders.entries(root, Reading()), partial=False)


def open_desk(root, table, epochs=1):
    desk = Desk(lambda progress: ["done"], [])
    label._prepare(
        desk, open_ledger(root, table), folders.entries(root, Reading()), Reading(), Auto(epochs), 0
    )
    return desk


@pytest.fixture(scope="module")
def vehicles(tmp_path_factory):
    root = tmp_path_factory.mktemp("vehicles")
    write_chips(root, PIXELS, TRUTH)
    return root


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def sitting(vehicles, table):
    return open_desk(vehicles, table).sitting


def truth_of(sitting, row):
    return sitting.entries[row].name[0]


def answer(sitting, count):
    for _ in range(count):
        row = sitting.overview(None)["next"]
        sitting.mark({row: ""}, truth_of(sitting, row))


def settled(sitting):
    while not (overview := sitting.overview(None))["fresh"]:
        sitting._check.wait(None)
    return overview


def put(ledger, root, **marks):
    ledger.change(lambda: {root / f"a/{name[1:]}.png": mark for name, mark in marks.items()})


cells = st.text(st.sampled_from('ab ,;"\n=é'), max_size=5).map(lambda text: text.strip())


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"), st.data())
def test_an_edit_changes_one_cell_and_no_other(notes, delimiter, data):
    rows = [["note", "File", "Class", "more"], *([a, f"{i}.png", "x", b] for i, (a, b) in enumerate(notes))]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    table = LabelTable.of("t.csv", "\ufeff" + text.getvalue())
    chosen = data.draw(st.integers(0, len(notes) - 1))
    new = table_edits.edited(table, {table.rows[chosen].line: [{"label": f"y{delimiter}z"}]})
    rows[chosen + 1][2] = f"y{delimiter}z"
    assert list(csv.reader(io.StringIO(new.text[1:], newline=""), delimiter=delimiter)) == rows
    assert new.text[0] == "\ufeff"


def test_other_columns_and_rows_keep_their_bytes(vehicles, table):
    before = 'My chips\r\nFile;Note;Class\r\n000.png;  "a; b";tank\r\n\r\n001.png;keep me;'
    table.write_text(before, encoding="utf-8-sig", newline="")
    put(open_ledger(vehicles, table), vehicles, _001=Mark("=sum"), _002=Mark(junk=True))
    assert table.read_bytes().decode() == (
        '\ufeffMy chips\r\nFile;Note;Class;junk\r\n000.png;  "a; b";tank\r\n\r\n'
        "001.png;keep me;'=sum;\r\na/002.png;;;true\r\n"
    )


def test_two_processes_and_an_editor_lose_nothing(vehicles, table):
    one, other = (open_ledger(vehicles, table) for _ in range(2))
    put(one, vehicles, _000=Mark("x"))
    put(other, vehicles, _001=Mark("y"))
    table.write_text(table.read_text() + "a/002.png,z\n")
    put(one, vehicles, _003=Mark("x"))
    assert [row["label"] for row in read_csv(table)] == ["x", "y", "z", "x"]


def test_a_spreadsheet_that_saves_an_older_copy_loses_nothing(vehicles, table):
    ledger = open_ledger(vehicles, table)
    put(ledger, vehicles, _000=Mark("x"))
    put(ledger, vehicles, _001=Mark("y"))
    put(ledger, vehicles, _001=Mark("z"), _002=Mark("y"))
    table.write_text("path,label,note\na/000.png,x,typed meanwhile\n")
    ledger.refresh()
    assert table.read_text() == "path,label,note\na/000.png,x,typed meanwhile\na/001.png,z,\na/002.png,y,\n"
    assert "2 label(s)" in ledger.notice


@pytest.mark.parametrize("edited", ["a/000.png,x\na/001.png,\n", "a/001.png,y\n", "a/000.png,x\n"])
def test_a_label_that_is_removed_on_purpose_stays_removed(vehicles, table, edited):
    ledger = open_ledger(vehicles, table)
    put(ledger, vehicles, _000=Mark("x"))
    put(ledger, vehicles, _001=Mark("y"))
    table.write_text(f"path,label\n{edited}")
    ledger.refresh()
    assert table.read_text() == f"path,label\n{edited}"


def test_a_table_that_is_half_saved_is_not_written_over(vehicles, table, monkeypatch):
    table.write_text("path,label\na/000.png,x\n")
    ledger = open_ledger(vehicles, table)
    put(ledger, vehicles, _001=Mark("y"))
    whole = table.read_text() + "a/002.png,z\n"
    table.write_text(whole[:12])
    monkeypatch.setattr("time.sleep", lambda seconds: table.write_text(whole))
    put(ledger, vehicles, _003=Mark("y"))
    assert table.read_text() == whole + "a/003.png,y\n"


def test_one_chip_of_a_labelled_stack_can_be_corrected(tmp_path, table):
    np.save(tmp_path / "s.npy", PIXELS[:20])
    table.write_text("path,label,note\ns.npy,tank,n\n")
    open_ledger(tmp_path, table).change(lambda: {tmp_path / "s.npy[1]": Mark("truck")})
    assert [list(row.values()) for row in read_csv(table)] == [
        [f"s.npy[{i}]", "truck" if i == 1 else "tank", "n"] for i in range(20)
    ]


def test_three_answers_name_three_vehicles_and_no_guess_is_written(sitting, table):
    assert not table.exists()
    answer(sitting, 3)
    overview = settled(sitting)
    assert sorted(row["label"] for row in read_csv(table)) == list("abc")
    assert overview["reached"] > 0.9 and overview["estimate"] is None
    for name in "abc":
        gallery = sitting.gallery("guessed", name)["chips"]
        assert np.mean([chip["name"][0] == name for chip in gallery]) > 0.95 and len(gallery) > 18
        assert [chip["probability"] for chip in gallery] == sorted(chip["probability"] for chip in gallery)
        about = sitting.about(gallery[-1]["row"])
        assert about["guesses"][0]["name"] == about["explaining"][0]["label"] == name
    answer(sitting, 6)
    assert settled(sitting)["estimate"]["low"] > 0.5


def test_ground_is_learnt_and_a_wrong_label_is_doubted(tmp_path, table):
    amplitudes, labels = make_ground(20, seed=0)
    for number, (chip, kind) in enumerate(zip(amplitudes, labels, strict=True)):
        (folder := tmp_path / "chips" / "abcd"[kind]).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", chip)
    sitting = open_desk(tmp_path / "chips", table).sitting
    answer(sitting, 8)
    settled(sitting)
    rows = range(len(labels))
    assert np.mean([sitting.about(row)["guess"] == truth_of(sitting, row) for row in rows]) > 0.9
    for name in "abcd":
        sitting.mark({row: name for row in rows if truth_of(sitting, row) == name}, name)
    wrong = next(row for row in rows if truth_of(sitting, row) == "a")
    sitting.mark({wrong: "a"}, "c")
    assert settled(sitting)["next"] is None
    assert [(chip["row"], chip["likelier"]) for chip in sitting.gallery("doubted")["chips"]] == [(wrong, "a")]


def test_skip_junk_undo_and_rename(sitting, table, vehicles):
    skipped = sitting.overview()["next"]
    sitting.skip(skipped)
    junk = sitting.overview(None)["next"]
    assert junk != skipped and truth_of(sitting, junk) == truth_of(sitting, skipped)
    sitting.mark({junk: ""}, junk=True)
    assert len(folders.labelled(vehicles, Reading(), table=table)) == len(TRUTH) - 1  # as `fit` lists them
    assert sitting.undo() == [junk] and sitting.overview()["junk"] == 0

    sitting.mark({0: "", 1: ""}, "Tank")
    sitting.mark({2: ""}, " tank ")
    sitting.mark({3: ""}, "truck")
    sitting.rename("Tank", "T-72")
    assert [(each["name"], each["labels"]) for each in sitting.overview()["classes"]] == [
        ("T-72", 3),
        ("truck", 1),
    ]
    sitting.rename("truck", "t-72")
    assert {row["label"] for row in read_csv(table)} - {""} == {"T-72"}
    sitting.undo()
    assert len(sitting.overview()["classes"]) == 2


def test_what_fit_would_refuse_is_never_written(sitting, table):
    sitting.mark({0: ""}, "T-72")
    before = table.read_bytes()
    for seen, name, cause in [
        ({1: ""}, "T72", "one class"),
        ({1: ""}, "n/a", "no label"),
        ({0: ""}, "x", "meanwhile"),
    ]:
        with pytest.raises(DataError, match=cause):
            sitting.mark(seen, name)
    assert table.read_bytes() == before

    table.write_bytes(before + b"gone.png,x\n")
    assert "line 3: gone.png is not a chip" in sitting.overview()["notice"]
    with pytest.raises(DataError, match="line 3"):
        sitting.mark({1: ""}, "x")
    assert table.read_bytes() == before + b"gone.png,x\n"


def test_the_server_answers_only_its_own_page_and_serves_only_chips(vehicles, table):
    client = make_app(open_desk(vehicles, table), "secret").test_client()
    mark = {"chips": [{"row": 0}], "label": "x"}
    for address in ("/", "/overview", "/wrong/", "/secre/overview", "/static/main.js", "/é/chips/0.png"):
        assert client.get(address).status_code == 403
    for headers in (
        {"Host": "example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:1"},
    ):
        assert client.post("/secret/mark", json=mark, headers=headers).status_code == 403
    for address in ("chips/72.png", "chips/-1.png", "static/../app.py", "chips/a/000.png"):
        assert client.get(f"/secret/{address}").status_code == 404
    assert not table.exists()

    tunnelled = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post("/secret/mark", json=mark, headers=tunnelled).json["classes"][0]["name"] == "x"
    picture = client.get("/secret/chips/0.png")
    assert Image.open(io.BytesIO(picture.data)).size == (64, 64)
    assert "default-src 'self'" in picture.headers["Content-Security-Policy"]


def test_each_band_and_their_composite_are_shown_whole(tmp_path, table):
    rng = np.random.default_rng(0)
    for number in range(4):
        chip = rng.rayleigh(size=(70, 90, 2)).astype(np.float32)
        chip[:35, :, 1] *= 0.01
        np.save(tmp_path / f"{number}.npy", chip)
    pictures = open_desk(tmp_path, table).pictures
    first, second, colour = (
        np.asarray(Image.open(io.BytesIO(pictures.png(0, band, 0.5, False, False))))
        for band in ("1", "2", "colour")
    )
    assert second[:35].mean() < 0.2 * first[:35].mean() and first.shape == (70, 90)
    np.testing.assert_array_equal(colour, np.dstack([first, second, first]))


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--out={}/notes.txt", "is not a model"), ("--predictions={}/labels.csv", "three different")],
)
def test_an_output_that_would_replace_something_is_refused_at_the_start(vehicles, table, flag, cause, capsys):
    table.with_name("notes.txt").write_text("mine")
    assert main(["label", str(vehicles), f"--labels={table}", flag.format(table.parent)]) == 2
    assert cause in capsys.readouterr().err

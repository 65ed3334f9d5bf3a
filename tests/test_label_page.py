"""`sarjax label` as its user meets it: the command, and its page in Chromium."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from conftest import ROOT, orbit, read_csv, write_chips
from playwright.sync_api import expect, sync_playwright

from sarjax.cli import main

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
CLASSES = ["<img src=x onerror=alert(1)>", "=2+2", "camión"]
LONG = 600_000  # milliseconds, for work that trains a network
expect.set_options(timeout=30_000)


@contextmanager
def labelling(*arguments):
    """The page of a command that is killed at the end. Nothing else may have been fetched, nor gone wrong."""
    command = [sys.executable, "-m", "sarjax", "label", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
                page = browser.new_context(viewport={"width": 1366, "height": 700}).new_page()
                faults = []
                page.on("pageerror", lambda error: faults.append(error))
                page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
                page.goto(address)
                expect(page.locator("#chip-name")).not_to_be_empty(timeout=LONG)
                yield page
                assert not faults
        finally:
            process.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def answer(page, count, class_of):
    """With a class's key where it has one, and otherwise by typing it."""
    for _ in range(count):
        name = class_of(page.inner_text("#chip-name"))
        known = page.locator("#classes .text > .name:first-child").all_inner_texts()
        if name in known[:9]:
            press(page, str(known.index(name) + 1))
        else:
            page.keyboard.press("n")
            page.keyboard.type(name)
            press(page, "Enter")


@pytest.fixture
def chips(tmp_path):
    pixels, labels, _ = orbit()
    write_chips(tmp_path / "chips", pixels, labels)
    return tmp_path / "chips"


def class_of(name):
    return CLASSES["abc".index(name[0])]


def test_a_sitting_from_the_keyboard(chips, tmp_path):
    table = tmp_path / "labels.csv"
    with labelling(chips, f"--labels={table}") as page:
        answer(page, 4, class_of)
        assert [row["label"].lstrip("'") for row in read_csv(table)] == [
            class_of(r["path"]) for r in read_csv(table)
        ]
        assert sorted(page.locator("#classes .text > .name:first-child").all_inner_texts()) == sorted(CLASSES)
        assert not page.locator("img[src=x]").count()

        shown = page.inner_text("#chip-name")
        press(page, "j")
        assert read_csv(table)[-1] == {"path": shown, "label": "", "junk": "true"}
        press(page, "u")
        assert page.inner_text("#chip-name") == shown and not read_csv(table)[-1]["junk"]
        press(page, "s", "+", "+", "]")
        assert page.inner_text("#chip-name") != shown and "power=0.6" in page.get_attribute("#chip", "src")
        assert page.evaluate("chip.naturalWidth == 64 && chip.clientWidth > 1.9 * frame.clientWidth")
        press(page, "Enter")
        expect(page.locator("#labelled")).to_have_text("5 of 72")

        press(page, "r", " ", "ArrowRight", "ArrowRight", "Shift+ ", "c")
        expect(page.locator("#labelled")).to_have_text("8 of 72")
        press(page, "F2")
        page.keyboard.type("renamed")
        press(page, "Enter")
        assert [row["label"] for row in read_csv(table)][-3:] == ["renamed"] * 3

        other = page.context.new_page()
        other.goto(page.url)
        expect(other.locator("#grid .tile").first).to_be_focused()
        press(other, "2")
        page.bring_to_front()
        expect(page.locator("#labelled")).to_have_text("9 of 72")
        page.reload()
        expect(page.locator("#labelled")).to_have_text("9 of 72")
    assert sum(bool(row["label"]) for row in read_csv(table)) == 9


@pytest.mark.slow
def test_finishing_gives_the_model_of_fit(chips, tmp_path):
    table = tmp_path / "labels.csv"
    with labelling(chips, f"--labels={table}", "--epochs=1") as page:
        answer(page, 3, class_of)
        press(page, "j", "f", "Enter")
        expect(page.locator("#outcome")).to_contain_text("71 chips", timeout=LONG)
    predictions = read_csv(tmp_path / "labels-predictions.csv")
    assert (
        np.mean([row["label"].lstrip("'") == class_of(row["path"].split("/")[-2]) for row in predictions])
        > 0.95
    )
    assert main(["fit", str(chips), f"--labels={table}", "--epochs=1", f"--out={tmp_path}/fit.model"]) == 0
    with np.load(tmp_path / "labels.model") as ours, np.load(tmp_path / "fit.model") as fits:
        assert set(ours) == set(fits)
        for name in ("encoder.exemplars-labels", "encoder.cnn-logits-kernel"):
            np.testing.assert_allclose(ours[name], fits[name], atol=1e-4)


def balanced_accuracy_after(answers, train, test, folder):
    """Answering from the class folders' truth, and then finishing."""
    with labelling(train, f"--labels={folder}/labels.csv") as page:
        answer(page, answers, lambda name: name.split("/")[0])
        press(page, "f", "Enter")
        expect(page.locator("#outcome")).to_contain_text("labels-predictions.csv", timeout=LONG)
    assert main(["evaluate", f"{folder}/labels.model", str(test), f"--out={folder}"]) == 0
    return json.loads((folder / "metrics.json").read_text())["balanced_accuracy"]


@pytest.mark.slow
def test_80_answers_classify_land_cover(real_data, tmp_path):
    land = real_data / "landcover"
    assert balanced_accuracy_after(80, land / "train", land / "test", tmp_path) > 0.75


@pytest.mark.slow
def test_15_answers_classify_mstar(real_data, tmp_path):
    mstar = pytest.importorskip("data_builder.mstar")
    for source in mstar.MstarSoc(source_dir=real_data / "mstar").sources:
        (folder := tmp_path / source.split / source.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(source.path, folder)
    assert balanced_accuracy_after(15, tmp_path / "train", tmp_path / "test", tmp_path) > 0.99

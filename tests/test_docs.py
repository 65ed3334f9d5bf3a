import re

import pytest
from conftest import ROOT

from experiments import ablation, crossval, ksweep
from experiments.cli import CONFIGS
from sarjax.cli import ABOUT, _parser


@pytest.mark.parametrize(("page", "floor"), [("methods.md", 0.5), ("python.md", 0.8)])
def test_the_python_examples_run(page, floor, tmp_path, monkeypatch):
    pytest.importorskip("tensorflow_datasets")
    monkeypatch.chdir(tmp_path)
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)),
        names := {},
    )
    assert names["accuracy"] > floor


def test_the_documented_commands_parse():
    text = "".join(path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))
    commands = re.findall(r"^    sarjax ([^#\n]+)", text, re.MULTILINE)
    assert {_parser().parse_args(command.split()).command for command in commands} == set(ABOUT)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.flags")), ids=lambda path: path.name)
def test_each_flag_file_lists_cells_for_the_command_it_names(path, tiny, tmp_path, monkeypatch):
    command = next((m for m in (crossval, ablation) if m.__name__ in path.read_text()), ksweep)
    listed = []

    def stop(self, experiment, cells, *_):
        listed.extend(cells)
        raise KeyboardInterrupt

    monkeypatch.setattr("experiments.runner.ExperimentRun.__init__", stop)
    monkeypatch.chdir(tmp_path)
    assert command.main([f"--flagfile={path.name}", *["--per_class=10"] * (command is crossval)]) == 130
    expected = {
        "demo": 18,
        "paper": 60,
        "mstar": 60,
        "simclr": 60,
        "crossval": 15,
        "ablation": 17,
        "chain": 25,
    }
    assert len(listed) == (9 if path.stem.startswith("mstar_") else expected[path.stem])

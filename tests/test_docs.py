import re

import pytest
from conftest import ROOT

from experiments import ablation, crossval, ksweep
from experiments.cli import CONFIGS


def test_the_python_example_runs(tmp_path, monkeypatch):
    pytest.importorskip("tensorflow_datasets")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/methods.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    assert names["accuracy"] > 0.5


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.flags")), ids=lambda path: path.name)
def test_each_flag_file_lists_cells_for_the_command_it_names(path, tiny, tmp_path, monkeypatch):
    command = next((m for m in (crossval, ablation) if m.__name__ in path.read_text()), ksweep)
    listed = []

    def stop(self, experiment, cells, *_):
        listed.extend(cells)
        raise KeyboardInterrupt

    monkeypatch.setattr("experiments.runner.Run.__init__", stop)
    monkeypatch.chdir(tmp_path)
    assert command.main([f"--flagfile={path.name}", *["--per_class=10"] * (command is crossval)]) == 130
    expected = {"demo": 18, "paper": 60, "mstar": 60, "simclr": 60, "crossval": 15, "ablation": 17}
    assert len(listed) == expected[path.stem]

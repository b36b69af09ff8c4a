"""The examples and the Python blocks of the manual run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

from dnest.sweeps import registry

ROOT = Path(__file__).parents[1]
BLOCKS = [
    pytest.param(code, id=page.name)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    if "dnest.cluster(" not in code
]


@pytest.mark.parametrize("code", BLOCKS)
def test_a_block_of_the_manual(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", [])
    names = {"__name__": "__main__"}
    exec(code, names)
    assert {"result", "plan"} & set(names)


def test_the_readme_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "breast_cancer.py"))
    assert re.search(r"roc_auc: 0\.99\d+ \(approximate 95% interval", capsys.readouterr().out)

"""Every code block of the README and the manual runs as it is written."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from places import ROOT

import dnest
from dnest.cli import main
from dnest.sweeps import registry

PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
# The manual's own table says which blocks cannot be run, and why.
RULE = PAGES[ROOT / "docs" / "contributing.md"].split("| Words")[1].splitlines()
EXCUSES = [words for row in RULE for words in re.findall(r"`(.+?)`", row.split(" | ")[0])]
BLOCKS = [
    pytest.param(language, code, id=f"{page.name}-{language}-{n}")
    for page, text in PAGES.items()
    for n, (language, code) in enumerate(re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M))
    if language not in ("", "text")  # diagrams and output
]

# What the manual's commands take the reader to have.
STUDY = "data: patients.csv\ntarget: outcome\ngroups: patient\nouter: 2\ninner: 2\n"
RUNS = {
    "ridge-run": [],
    "forest-run": ["--model", "neighbours"],
    "clinical-run": ["--drop", "gene"],
    "genes-run": [],
    "my-run": [],
}


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", [])
    shutil.copytree(ROOT / "examples", "examples")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["age", "gene", "outcome"])
    labels = {"sex": rng.choice(["f", "m"], 40), "site": rng.choice(["north", "south"], 40)}
    table.assign(patient=np.arange(40) // 2, **labels).to_csv("patients.csv", index=False)
    claims = rng.poisson(1, 40)
    policies = {"claims": claims, "cost": rng.gamma(claims, 500), "years": rng.uniform(0.5, 1, 40)}
    table[["age"]].assign(**policies).to_csv("policies.csv", index=False)
    Path("study.yaml").write_text(STUDY)


def run_python(code, monkeypatch):
    names = {"__name__": "__main__"}
    exec(code, names)
    assert any(isinstance(value, dnest.Result | dnest.Plan) for value in names.values())


def run_sh(code, monkeypatch):
    for name in RUNS.keys() & code.split():
        assert main(["run", "study.yaml", "--out", name, *RUNS[name]]) == 0
    for line in code.replace("\\\n", "").splitlines():
        match shlex.split(line, comments=True):
            case ["dnest", *words]:
                assert main(words) == 0, line
                for flag in {"-o", "--out"} & set(words):
                    assert Path(words[words.index(flag) + 1]).exists(), line
            case ["python", script, *words]:
                monkeypatch.setattr("sys.argv", [script, *words])
                runpy.run_path(script, run_name="__main__")
            case words:
                assert not words, f"docs/contributing.md gives no reason to pass over: {line}"


def run_yaml(code, monkeypatch):
    Path("examples/block.yaml").write_text(code, encoding="utf-8")
    assert main(["run", "examples/block.yaml"]) == 0


@pytest.mark.parametrize(("language", "code"), BLOCKS)
@pytest.mark.slow
def test_a_block_of_the_manual(language, code, readers_folder, monkeypatch):
    if not any(words in code for words in EXCUSES):
        {"python": run_python, "sh": run_sh, "yaml": run_yaml}[language](code, monkeypatch)
    elif language == "python":
        compile(code, "block", "exec")
    else:
        subprocess.run(["sh", "-n"], input=code, text=True, check=True)


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: dnest\.(\w+)$", PAGES[ROOT / "docs/reference.md"], re.M)
    assert sorted(listed) == sorted(dnest.__all__)


def test_the_sites_menu_has_every_page():
    listed = re.findall(r"[\w-]+\.md$", (ROOT / ".mkdocs.yml").read_text(), re.M)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def test_the_readme_links_to_every_page_and_to_nothing_else():
    """The site's build checks the other pages' links."""
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+)", PAGES[ROOT / "README.md"])}
    assert PAGES.keys() - linked == {ROOT / "README.md"}
    assert [path for path in linked if not path.exists()] == []

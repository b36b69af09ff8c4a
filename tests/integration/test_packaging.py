"""What an installed dnest holds, and what it says when an extra is missing."""

import ast
import re
import sys
import tomllib
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.build import build_wheel
from places import ROOT
from sklearn.linear_model import Ridge

import dnest
from dnest.cli import main

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_the_wheel_holds_the_whole_package_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = [path for path in Path("dnest").rglob("*") if path.is_file()]
    assert held == {path.as_posix() for path in files if "__pycache__" not in path.parts}
    assert {"dnest/py.typed", "dnest/__init__.pyi"} <= held
    assert {".js", ".css", ".html"} <= {Path(name).suffix for name in held}


@pytest.fixture(scope="module")
def syntax():
    paths = (ROOT / "dnest").rglob("*.py")
    return [(path, node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def test_no_two_classes_have_one_name(syntax):
    names = Counter(node.name for _, node in syntax if isinstance(node, ast.ClassDef))
    assert [name for name, n in names.items() if n > 1] == []


def multiplies_text(node):
    """Text or a list of texts, by anything that is not plainly a count."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False

    def is_text(part):
        if isinstance(part, ast.List | ast.Tuple):
            return any(map(is_text, part.elts))
        return isinstance(part, ast.JoinedStr) or isinstance(getattr(part, "value", None), str)

    def is_count(part):
        return re.fullmatch(r"\d+|len\(.*\)|level|width", ast.unparse(part))

    sides = node.left, node.right
    return any(is_text(one) and not is_count(other) for one, other in (sides, sides[::-1]))


def test_no_text_is_multiplied_by_a_truth_value(syntax):
    for code in ('"s" * (n > 1)', 'bool(x) * f"{x}"', '["a"] * grouped'):
        assert multiplies_text(ast.parse(code, mode="eval").body)
    assert [f"{path}:{node.lineno}" for path, node in syntax if multiplies_text(node)] == []


def start_a_cluster():
    with dnest.cluster("slurm", host="127.0.0.1"):
        pass


def plan_a_bayes_search():
    dnest.NestedCV(Ridge(), dnest.BayesSearch({"alpha": [1, 2]})).plan([[0]] * 30, range(30))


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("dask_jobqueue", "cluster", start_a_cluster),
        ("cryptography", "cluster", start_a_cluster),
        ("optuna", "bayes", plan_a_bayes_search),
    ],
)
def test_a_missing_package_names_its_extra(module, extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(dnest.InputError, match=rf"pip install .*\[{extra}\]"):
        use()
    assert module.replace("_", "-") in " ".join(PROJECT["optional-dependencies"][extra])


@pytest.mark.parametrize("model", ["xgboost.XGBRegressor", "lightgbm.LGBMRegressor"])
def test_a_missing_booster_names_its_extra(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, model.partition(".")[0], None)
    study, data = tmp_path / "study.yaml", ROOT / "examples" / "diabetes.csv"
    study.write_text(f"data: {data}\ntarget: progression\npipeline: {{model: {model}}}\n")
    assert main(["plan", str(study)]) == 2
    assert 'pip install ".[boosting]"' in capsys.readouterr().err


@pytest.mark.filterwarnings("error::dnest.DnestWarning")  # so that no cluster starts
def test_a_dashboard_without_bokeh_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with (
        pytest.raises(dnest.DnestWarning, match=r"bokeh.*\[cluster\]"),
        dnest.cluster("local", jobs=1, host="127.0.0.1"),
    ):
        pass

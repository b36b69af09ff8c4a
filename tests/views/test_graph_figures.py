"""Figures of the graph, the command that draws them, and Dask's own views of a plan."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import dask
import matplotlib
import numpy as np
import pytest
from cli_cases import QUICK, command_in, saved, visits
from dask.utils import key_split
from matplotlib.image import imread
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold
from test_graph_page import AWKWARD, X, awkward_plan, edges, feed, key_of, make_plan, y

import dnest
from dnest.graph.keys import label_of
from dnest.views import graph as drawing
from dnest.views.graph.style import LEAK
from dnest.views.summary import number

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot on the PATH")


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def by_dot(path, kind):
    done = subprocess.run(["dot", f"-T{kind}", path], capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


def dot_edges(path, colour=None):
    drawn = json.loads(by_dot(path, "json0"))
    name = {node["_gvid"]: node.get("tooltip") for node in drawn["objects"]}
    wanted = [edge for edge in drawn["edges"] if colour in (None, edge["color"])]
    return {(name[edge["tail"]], name[edge["head"]]) for edge in wanted}


def ridge_plan(X=X, y=y, model=None, alphas=(1, 2), **options):
    options = {"outer": 2, "inner": 2} | options
    return dnest.NestedCV(model or Ridge(), {"alpha": list(alphas)}, **options).plan(X, y)


def test_pictures_need_neither_graphviz_nor_latex(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "graphviz", None)
    monkeypatch.setitem(matplotlib.rcParams, "text.usetex", True)
    plan = ridge_plan(final=False)
    drawn = texts(plan.visualize(tmp_path / "graph.svg").read_bytes())
    assert drawn.count("fit ×4") == drawn.count("refit") == 2
    assert plan.visualize(tmp_path / "graph.PDF").read_bytes().startswith(b"%PDF")
    assert matplotlib.rcParams["text.usetex"]


def test_only_a_leak_is_drawn_in_its_colour(tmp_path):
    def red_pixels():
        pixels = imread(plan.visualize(tmp_path / "graph.png"))[..., :3]
        return (np.abs(pixels - matplotlib.colors.to_rgb(LEAK)) < 0.01).all(axis=2).sum()

    plan = ridge_plan(final=False)
    assert red_pixels() == 0
    feed(plan, "refit 1", key_of(plan, "test 1"))
    assert red_pixels() > 1000


@needs_dot
def test_a_fold_in_full_has_the_real_edges(tmp_path):
    plan = make_plan()
    feed(plan, "refit 1", key_of(plan, "test 1"))
    path = plan.visualize(tmp_path / "graph.dot", fold=1)

    def inside(name):
        return name in ("data", "pool") or ("final" not in name and name.split()[1][0] == "1")

    assert dot_edges(path) == {edge for edge in edges(plan.graph) if all(map(inside, edge))}
    assert dot_edges(path, LEAK) == {("test 1", "refit 1"), ("refit 1", "evaluate 1")}


@needs_dot
def test_a_fold_brings_the_fits_that_it_shares(tmp_path):
    path = make_plan("aligned").visualize(tmp_path / "graph.dot", fold=2, optimized=True)
    assert {("fit 0,1,2", "score 2,0,2"), ("fit 1,1,2", "score 2,1,2")} <= dot_edges(path)


@pytest.mark.parametrize("suffix", ["svg", pytest.param("dot", marks=needs_dot)])
def test_text_appears_as_typed(tmp_path, suffix):
    path = awkward_plan().visualize(tmp_path / f"graph.{suffix}", fold=0)
    drawn = texts(by_dot(path, "svg") if suffix == "dot" else path.read_bytes())
    assert {f"label='{text}'" for text in AWKWARD} <= set(drawn)
    assert f"Columns: {', '.join(AWKWARD)}" in drawn


def test_many_folds_are_summed_up_and_a_huge_fold_is_refused(tmp_path):
    plan = ridge_plan(outer=20, alphas=range(1, 301), final=False)
    drawn = texts(plan.visualize(tmp_path / "graph.svg").read_bytes())
    assert {"17 more outer folds", "fit ×10,200"} <= set(drawn)
    with pytest.raises(dnest.InputError, match=r"fold=3 in full has 1,211 nodes.*1,000"):
        plan.visualize(tmp_path / "graph.png", fold=3)


def test_a_graph_beyond_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "MOST_NODES", 40)
    monkeypatch.setattr(drawing, "MOST_NODES_IN_NOTEBOOK", 40)
    with pytest.raises(dnest.InputError, match="has 51 nodes, and a drawing may have 40"):
        ridge_plan().visualize(tmp_path / "graph.html")
    assert "too many to show here" in ridge_plan()._repr_html_()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("graph.jpg", {}, "must end in .html"),
        ("absent/graph.html", {}, "there is no folder"),
        ("graph.html", {"fold": 2}, "from 0 to 1"),
        ("graph.html", {"fold": -1}, "from 0 to 1"),
        ("graph.html", {"fold": True}, "received True"),
        ("graph.html", {"result": "my-run"}, "dnest.load"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, name, options, message):
    with pytest.raises(dnest.InputError, match=message):
        ridge_plan().visualize(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"alphas": (1, 3)}, "parameters"),
        ({"model": Lasso()}, "estimator"),
        ({"seed": 1}, "seed"),
        ({"outer": KFold(2)}, "holds out"),
        ({"inner": 3}, "inner folds"),
        ({"scoring": "mae"}, "metric"),
        ({"y": y[::-1]}, "values of y"),
        ({"final": False}, "final model"),
    ],
)
def test_a_result_of_another_plan_is_refused(tmp_path, change, named):
    result = ridge_plan().run(scheduler="sync")
    with pytest.raises(dnest.InputError, match=f"another plan.*{named}"):
        ridge_plan(**change).visualize(tmp_path / "graph.dot", result=result)


def test_the_command_draws_a_study_and_then_its_run(tmp_path, capfd, monkeypatch):
    command = command_in(tmp_path, capfd, monkeypatch)
    study = saved(visits()), "--target", "outcome", "--model", "ridge", *QUICK, "--out", "run"
    assert "no finished run" in command("graph", *study).err
    assert (tmp_path / "graph.html").exists()
    assert not (tmp_path / "run").exists()
    assert command("run", *study).status == 0
    assert command("graph", *study, "-o", "g.dot", "--fold", 0, "--optimized").status == 0
    drawn = (tmp_path / "g.dot").read_text(encoding="utf-8")
    assert f"pool\\n{number(dnest.load('run').estimate)}" in drawn
    assert "sweep" in drawn
    assert "outer fold 1" not in drawn
    assert "differs in the seed" in command("graph", *study, "--seed", 1).refusal
    assert "--fold must be" in command("graph", *study, "--fold", "first").refusal
    assert "--fold must be" in command("graph", *study, "--fold", 2).refusal
    saved(visits().assign(dose=lambda table: -table.dose))
    assert "differs in the features" in command("graph", *study).refusal


@needs_dot
@pytest.mark.parametrize(("optimize", "kind"), [(False, "inner_train"), (True, "batch")])
def test_dask_draws_a_plan(tmp_path, optimize, kind):
    pytest.importorskip("graphviz")
    dask.visualize(make_plan(), filename=str(tmp_path / "dask.svg"), optimize_graph=optimize)
    assert {kind, "select", "pool"} <= set(texts((tmp_path / "dask.svg").read_bytes()))


def test_the_dashboard_names_tasks_by_their_kind():
    plan = make_plan("aligned")
    keys = [*plan.graph, *plan.optimized_graph()]
    assert {key_split(key) for key in keys} == {label_of(key) for key in keys}

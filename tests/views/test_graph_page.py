"""The graph page, as a reader meets it in a browser."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from browser import chromium, visit  # noqa: F401
from dask.task_spec import Task, TaskRef
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import dnest
from dnest.graph.keys import describe
from dnest.graph.optimize.fused import fused_in
from dnest.views.summary import number

X = np.random.default_rng(0).normal(size=(48, 3))
y = X.sum(axis=1)
AWKWARD = ["</script><b>", "$x$", 'a"b', "c\\n&amp;'d"]


class Labelled(ClassifierMixin, BaseEstimator):
    def __init__(self, label=""):
        self.label = label

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.repeat(self.classes_[:1], len(X))


def awkward_plan():
    cv = dnest.NestedCV(Labelled(), {"label": AWKWARD}, outer=2, inner=2)
    return cv.plan(pd.DataFrame(np.c_[X, y], columns=AWKWARD), np.tile(AWKWARD, 12))


def make_plan(inner=2, alphas=(1, 2), **per_row):
    grid = [{"ridge__alpha": list(alphas)}, {"ridge": [DecisionTreeRegressor()]}]
    model = make_pipeline(StandardScaler(), Ridge())
    return dnest.NestedCV(model, grid, outer=3, inner=inner).plan(X, y, **per_row)


def key_of(plan, name):
    return next(key for key in plan.graph if describe(key) == name)


def feed(plan, name, extra):
    node = plan.graph[key := key_of(plan, name)]
    plan.graph[key] = Task(key, node.func, *node.args, TaskRef(extra))


@pytest.fixture
def show(visit, tmp_path):  # noqa: F811
    def shown(plan, **options):
        page = visit(plan.visualize(tmp_path / "graph.html", **options)).page
        page.wait_for_selector("[data-ready]")
        return page

    return shown


def box(name):
    return f'.box[data-name="{name}"]'


def names(page, selector=".box"):
    return set(page.eval_on_selector_all(selector, "all => all.map(one => one.dataset.name)"))


def wires(page, selector=".wire"):
    ends = page.eval_on_selector_all(
        selector, "all => all.map(w => [w.dataset.from, w.dataset.to])"
    )
    return set(map(tuple, ends))


def unfold_all(page):
    page.evaluate("""() => {
        for (let label; (label = document.querySelector('[aria-expanded=false]')); )
            label.dispatchEvent(new MouseEvent('click'));
    }""")


def edges(graph):
    nodes = {}
    for key, node in graph.items():
        nodes |= fused.nodes if (fused := fused_in(node)) else {key: node}
    return {(describe(dep), describe(key)) for key in nodes for dep in nodes[key].dependencies}


def test_it_opens_folded_and_unfolds_to_single_nodes(show):
    page = show(make_plan())
    assert "The audit passed" in page.inner_text("#verdict")
    assert page.text_content(f"{box('fit in outer fold 1')} .title") == "fit ×6"
    assert {"refit 0", "refit 1", "refit 2", "final_refit", "pool"} <= names(page)
    page.get_by_role("button", name="outer fold 1", exact=True).click()
    assert page.locator(box("fit in inner fold 0")).get_attribute("data-count") == "3"
    page.dblclick(box("fit in inner fold 1"))
    fits = {name for name in names(page) if re.match(r"fit \d", name)}
    assert fits == {"fit 1,1,0", "fit 1,1,1", "fit 1,1,2"}
    page.click("#fold-all")
    assert not fits & names(page)


@pytest.mark.parametrize("inner", [2, "aligned"])
def test_the_wires_are_the_real_edges_of_both_forms(show, inner):
    plan = make_plan(inner)
    page = show(plan, optimized=True)
    unfold_all(page)
    assert wires(page) == edges(plan.optimized_graph())
    page.click("#explicit")
    unfold_all(page)
    assert wires(page) == edges(plan.graph)
    crossings = page.evaluate("""() => {
        const faces = [...document.querySelectorAll('.face')].map(face => face.getBBox());
        const inside = ({x, y}) => faces.filter(
            b => x > b.x + 1 && x < b.x + b.width - 1 && y > b.y + 1 && y < b.y + b.height - 1);
        const behind = [...document.querySelectorAll('.wire')].filter(wire => {
            for (let at = 0; at < wire.getTotalLength(); at += 30)
                if (inside(wire.getPointAtLength(at)).length) return true;
        });
        const covered = faces.filter(b => inside({x: b.x + 9, y: b.y + 9}).length > 1);
        return behind.length + covered.length;
    }""")
    assert crossings == 0


def test_a_refit_lights_its_ancestors_and_no_held_out_row(show):
    plan = make_plan(groups=np.arange(48) // 4)
    page = show(plan, fold=1)
    page.click(box("refit 1"))
    expected, real = {"refit 1"}, edges(plan.graph)
    for _ in range(8):
        expected |= {source for source, target in real if target in expected}
    assert names(page, ".box.lit") == expected
    assert "test 1" in names(page) - expected
    page.click("summary")
    panel = page.inner_text("#panel")
    assert "No held-out row can reach it, nor any row of the held-out groups" in panel
    assert "32 of the 48 rows" in panel
    assert "0 of the 16 held-out rows" in panel
    runs = [[*map(int, run.split("–"))] for run in re.search("from 0: (.*)", panel)[1].split(", ")]
    listed = [row for run in runs for row in range(run[0], run[-1] + 1)]
    assert listed == sorted(plan.graph[key_of(plan, "train 1")].args[1].positions)
    page.click(box("evaluate 1"))
    assert "test 1" in names(page, ".box.lit")
    assert "16 of the 16 held-out rows" in page.inner_text("#panel")
    page.click(box("fit 1,0,1"))
    assert "ridge__alpha=2" in page.inner_text("#panel")
    assert "0 of the 16 inner validation rows" in page.inner_text("#panel")


def test_a_planted_leak_is_drawn(show):
    plan = make_plan()
    plan.graph["my helper"] = Task("my helper", max, TaskRef(key_of(plan, "test 2")))
    feed(plan, "fit 2,1,0", "my helper")
    page = show(plan)
    with pytest.raises(dnest.LeakageError) as refusal:
        plan.audit()
    assert str(refusal.value) in page.inner_text("#verdict")
    assert ("my helper", "fit in outer fold 2") in wires(page, ".wire.leaking")
    page.get_by_text("Unfold this path").click()
    path = ["test 2", "my helper", "fit 2,1,0", "score 2,1,0", "select 2", "refit 2", "evaluate 2"]
    assert wires(page, ".wire.leaking") == set(pairwise(path))
    page.click(box("refit 2"))
    assert "16 of the 16 held-out rows" in page.inner_text("#panel")
    assert "No held-out row" not in page.inner_text("#panel")
    page.click("#optimized")
    assert "The audit failed" in page.inner_text("#verdict")


@pytest.mark.parametrize("fault", ["cycle", "missing", "unreadable"])
def test_a_graph_that_cannot_be_audited_is_never_called_clean(show, fault):
    plan = make_plan()
    if fault == "cycle":
        feed(plan, "select 0", key_of(plan, "refit 0"))
    elif fault == "unreadable":
        plan.graph["fit-mine"] = Task("fit-mine", max, TaskRef(key_of(plan, "test 0")))
        feed(plan, "refit 0", "fit-mine")
    else:
        del plan.graph[key_of(plan, "select 0")]
    page = show(plan)
    assert "The audit failed" in page.inner_text("#verdict")
    page.click(box("refit 0"))
    assert "Unknown: the audit stopped" in page.inner_text("#panel")


def test_unknown_kinds_take_their_place_from_their_edges(show):
    plan = make_plan()
    for k in range(3):
        key = ("review-mine", k)
        plan.graph[key] = Task(key, max, TaskRef(key_of(plan, f"select {k}")))
        feed(plan, f"refit {k}", key)
    key = ("digest-mine", 0)
    plan.graph[key] = Task(key, max, *(TaskRef(("review-mine", k)) for k in range(3)))
    page = show(plan)
    at = {n: page.locator(f"{box(n)} .face").bounding_box() for n in names(page) if n[-1] in "01a"}
    assert at["select 1"]["x"] < at["review 1"]["x"] < at["refit 1"]["x"]
    assert at["select 1"]["y"] == at["review 1"]["y"]
    assert at["digest 0"]["y"] < at["select 0"]["y"]


def test_a_run_shows_scores_times_winners_and_failures(show, tmp_path):
    plan = make_plan(alphas=[-1, 1, 50])
    with pytest.warns(dnest.DnestWarning, match="failed"):
        plan.run(scheduler="sync").save(tmp_path / "run")
    result = dnest.load(tmp_path / "run")
    page = show(plan, result=result, fold=1)
    for row in result.inner.query("fold == 1 and candidate > 0").itertuples():
        place = f"1,{row.inner_fold},{row.candidate}"
        title, score = page.locator(f"{box(f'score {place}')} text").all_text_contents()
        assert float(score) == pytest.approx(row.score, rel=1e-3)
        assert ("★" in title) == (row.candidate == result.folds.candidate[1])
        time = page.locator(f"{box(f'fit {place}')} text").last.text_content()
        assert float(time.split()[0]) == pytest.approx(
            row.seconds * 1000 ** ("ms" in time), rel=0.06
        )
    assert number(result.estimate) in page.text_content(box("pool"))
    page.fill("#search", "failed")
    assert "16 nodes found" in page.inner_text("#panel")
    page.click(box("fit 1,0,0"))
    assert "'alpha' parameter" in page.inner_text("#panel")
    page.click("#optimized")
    assert number(result.folds.score[1]) in page.text_content(box("evaluate 1"))
    assert "★" in page.text_content(box("sweep 1,0,1"))


def test_a_search_in_rounds_with_all_that_follows_it(show):
    search = dnest.HalvingSearch({"C": [1e-4, -1, 1, 100]}, factor=2, min_resources=25)
    options = {"calibration": "sigmoid", "threshold": "f1", "importance": True, "final": False}
    cv = dnest.NestedCV(LogisticRegression(), search, outer=2, inner=2, scoring="brier", **options)
    many = np.random.default_rng(0).normal(size=(200, 3))
    plan = cv.plan(many, many.sum(axis=1) > 0)
    with pytest.warns(dnest.DnestWarning, match="failed"):
        result = plan.run(scheduler="sync")
    page = show(plan, result=result, optimized=True)
    unfold_all(page)
    assert wires(page) == edges(plan.optimized_graph())
    page.click("#explicit")
    unfold_all(page)
    assert wires(page) == edges(plan.graph)
    last = result.inner.query("fold == 1 and inner_fold == 0").iloc[-1]
    page.click(box(f"fit 1,0,{last.slot:.0f}"))
    panel = page.inner_text("#panel")
    assert f"C={result.candidates.params[last.candidate]['C']}\n" in panel
    assert "steered by earlier inner scores" in panel
    assert "0 of the 50 inner validation rows" in panel
    score = page.locator(f"{box(f'score 1,0,{last.slot:.0f}')} text").last.text_content()
    assert float(score) == pytest.approx(last.score, rel=1e-3)
    page.click(box("fit 1,0,1"))
    assert "1 fit failed" in page.inner_text("#panel")
    assert "steered" not in page.inner_text("#panel")


def test_search_zoom_and_pan_by_keyboard_and_mouse(show):
    page = show(make_plan())
    page.keyboard.press("/")
    page.keyboard.type("alpha=2")
    assert "16 nodes found" in page.inner_text("#panel")
    page.fill("#search", "fit 2,1,1")
    page.keyboard.press("Enter")
    assert page.inner_text("#panel h2") == "fit 2,1,1"
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    assert page.inner_text("#panel h2") == "score 2,1,1"
    width = page.locator("#graph").bounding_box()["width"]
    page.keyboard.press("+")
    before = page.locator("#graph").bounding_box()
    assert before["width"] == pytest.approx(1.25 * width, rel=0.01)
    page.mouse.move(600, 400)
    page.mouse.down()
    page.mouse.move(550, 400, steps=2)
    page.mouse.up()
    assert page.locator("#graph").bounding_box()["x"] == pytest.approx(before["x"] - 50, abs=1)
    assert names(page, ".box.selected") == {"score 2,1,1"}
    page.keyboard.press("Escape")
    assert not names(page, ".box.lit, .box.found")


def test_text_appears_as_typed(show):
    page = show(awkward_plan(), fold=0)
    page.click(box("data"))
    listed = ", ".join(AWKWARD), ", ".join(sorted(AWKWARD))
    assert "Columns: {}\nClasses: {}".format(*listed) in page.inner_text("#panel")
    drawn = page.locator("#graph text").all_text_contents()
    assert {f"label='{text}'" for text in AWKWARD} <= set(drawn)
    assert page.locator("b").count() == 0


def test_many_folds_and_candidates_are_drawn_in_ranges(show, tmp_path):
    cv = dnest.NestedCV(Ridge(), {"alpha": np.arange(1, 41)}, outer=LeaveOneOut(), inner=2)
    page = show(cv.plan(np.tile(X, (2, 1)), np.tile(y, 2)))
    assert (tmp_path / "graph.html").stat().st_size < 100_000
    assert page.locator(".box").count() < 120
    page.fill("#search", "fit 95,1,39")
    page.keyboard.press("Enter")
    assert "alpha=40" in page.inner_text("#panel")
    assert page.locator(".box").count() < 250


def test_a_notebook_can_show_several_plans(visit, tmp_path):  # noqa: F811
    cells = [plan._repr_html_() for plan in (make_plan(), awkward_plan())]
    assert max(map(len, cells)) < 80_000
    (tmp_path / "notebook.html").write_text("".join(cells), encoding="utf-8")
    page = visit(tmp_path / "notebook.html").page
    first, second = page.frames[1:]
    first.click(box("refit 0"))
    second.wait_for_selector("[data-ready]")
    assert "refit 0" in names(first, ".box.lit")
    assert not names(second, ".box.lit")
    assert not names(page)

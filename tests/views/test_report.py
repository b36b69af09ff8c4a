"""The page, the methods paragraph and the commands that write the page."""

import html
import re
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from browser import chromium, visit  # noqa: F401
from cli_cases import QUICK, command_in, saved, visits
from places import SAVED_RUNS
from references import classification, regression, run
from report_cases import ODD, binary, numeric, odd, told, with_choices, with_questions
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit

import dnest
from dnest.views import plots

# A plot that fails is only a warning to users.
pytestmark = pytest.mark.filterwarnings("error::dnest.DnestWarning")
X, Y = regression(60)
RUN = ("run", "visits.csv", "--target", "outcome", *QUICK, "--out", "out")


def words(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def drawn(page):
    return set(re.findall(r'<figure id="(\w+)"', page.read_text(encoding="utf-8")))


@pytest.fixture
def without_plots(monkeypatch):
    monkeypatch.setattr("dnest.views.report.figures.kinds_for", lambda result: [])


@pytest.fixture
def command(tmp_path, capfd, monkeypatch, without_plots):
    command = command_in(tmp_path, capfd, monkeypatch)
    saved(visits())
    return command


def test_the_page_leads_with_the_estimate_and_has_every_part(tmp_path):
    result = with_choices(with_questions(numeric()))
    page = result.report(tmp_path / "new" / "report.html")
    text, (low, high) = words(page), result.interval
    lead = text.partition("Checks")[0]
    assert f"{result.estimate:.4g} approximate 95% interval {low:.4g} to {high:.4g}" in lead
    assert f"same folds {result.baseline.estimate.iloc[0]:.4g}" in lead
    assert "Better than the baseline" in lead
    assert "about 60 of the 90 rows" in lead and "It does not assess" in lead
    assert "p = 0.01 from 99 permutations" in lead
    assert result.methods() in text
    assert "threshold winner" in text and " 0.125 " in text
    assert drawn(page) == set(plots.KINDS) - {"search", "roc", "precision_recall", "confusion"}


def test_a_loaded_result_gives_the_same_page_whatever_the_style(tmp_path, monkeypatch):
    live = numeric().report(tmp_path / "live.html").read_text()
    numeric().save(tmp_path / "run")
    (tmp_path / "run" / "final_model.pkl").unlink()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(matplotlib.rcParams.copy())
        assert dnest.load(tmp_path / "run").report(tmp_path / "loaded.html").read_text() == live
        assert dict(matplotlib.rcParams.copy()) == before


def test_a_run_of_the_first_format(tmp_path):
    result = dnest.load(SAVED_RUNS / "format-1")
    assert {"scores", "tuning"} <= drawn(result.report(tmp_path / "r.html"))


def test_a_run_without_target_interval_or_tuning(tmp_path):
    page = run(KMeans(2), [{}], X, None, outer=ShuffleSplit(1)).report(tmp_path / "r.html")
    assert drawn(page) == {"scores", "layout"}
    assert "no interval" in words(page) and "no baseline" in words(page)
    assert not re.search(r"\b(nan|None)\b", words(page))


def test_in_a_browser_text_is_as_typed_and_nothing_is_fetched(tmp_path, visit):  # noqa: F811
    subgroups = odd().rescore(by=pd.Series(ODD * 20, name="<u>"))
    path = odd().report(tmp_path / "r.html", title=ODD[0], notes=ODD, subgroups=subgroups)
    page = visit(path).page
    assert page.title() == page.inner_text("h1") == ODD[0]
    assert page.locator("b, i, u, script").count() == 0
    for place in ["#confusion text", "#roc text", "#tuning text", "#subgroups td", "#data li"]:
        assert set(ODD) <= set(page.locator(place).all_text_contents()), place
    assert all(name in page.inner_text("#methods") for name in [*ODD, "$m$<i>"])
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(node => node.id)")
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:url\(|href=")#([\w-]+)', path.read_text())) <= set(ids)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_million_rows_make_a_small_page(tmp_path):
    rng, n = np.random.default_rng(0), 1_000_000
    rows = {"row": np.arange(n), "repeat": 0, "fold": np.arange(n) % 3, "weight": rng.random(n)}
    numbers = pd.DataFrame(rows | {"y_true": rng.normal(size=n), "y_pred": rng.normal(size=n)})
    p = rng.random(n)
    labels = [pd.Categorical.from_codes(1 * (p > cut), ["well", "ill"]) for cut in (p[::-1], 0.5)]
    classes = pd.DataFrame(rows | {"y_true": labels[0], "y_pred": labels[1]})
    classes = classes.assign(proba_ill=p, proba_well=1 - p)
    for result, table, kind in [(numeric(), numbers, "residuals"), (binary(), classes, "roc")]:
        page = replace(result, predictions=table).report(tmp_path / "r.html")
        assert kind in drawn(page)
        assert page.stat().st_size < 1e6


def test_a_comparison_comes_with_its_warning(tmp_path, without_plots):
    a, b = (run(Ridge(alpha), [{}], X, Y) for alpha in (1, 1000))
    table = dnest.compare(light=a, heavy=b)
    text = words(a.report(tmp_path / "r.html", comparison=table))
    assert f"light heavy mse {table.difference[0]:.4g} {table.low[0]:.4g} to" in text
    assert "A negative difference in mse favours the first" in text
    assert "selection on outer results" in text
    assert "selection on outer results" not in words(a.report(tmp_path / "r.html"))


def test_subgroups_keep_their_names(tmp_path, without_plots):
    table = numeric().rescore(by=pd.Series([10115, 80331, None] * 30, name="zip", dtype="Int64"))
    text = words(numeric().report(tmp_path / "r.html", subgroups=table))
    for name, estimate in zip(["10115", "80331", "(missing)"], table.estimate, strict=True):
        assert f"{name} mse 30 3 {estimate:.4g}" in text


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("r.csv", {}, "must end in .html"),
        ("r.html", {"comparison": [1]}, "comparison must be the table .* received a list"),
        ("r.html", {"subgroups": pd.DataFrame({"a": [1]})}, r"rescore.*the columns \['a'\]"),
        ("r.html", {"subgroup": None}, "Did you mean 'subgroups'"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(tmp_path, name, options, message):
    (tmp_path / name).write_text("kept")
    with pytest.raises(dnest.InputError, match=message):
        numeric().report(tmp_path / name, **options)
    assert (tmp_path / name).read_text() == "kept"


def test_a_plot_that_fails_does_not_cost_the_page(tmp_path, monkeypatch):
    monkeypatch.setitem(plots.KINDS, "wins", lambda result: 1 / 0)
    monkeypatch.setattr("dnest.views.report.figures.kinds_for", lambda result: ["wins", "scores"])
    with pytest.warns(dnest.DnestWarning, match="'wins' could not be drawn"):
        text = words(numeric().report(tmp_path / "r.html"))
    assert "ZeroDivisionError" in text and "Outer scores beside" in text


def test_the_view_in_a_notebook():
    view = odd()._repr_html_()
    assert f"{odd().estimate:.4g}" in view and "$m$&lt;i&gt;" in view
    assert not re.search("<(style|script|b|i)>", view)


def test_the_methods_paragraph_is_complete():
    result, text = numeric(), numeric().methods()
    for part in [
        "on 90 rows",
        "outer loop had 3 shuffled folds, with training sets of about 60 rows",
        "StandardScaler, then Lasso",
        "fitted anew on every training set",
        "4 candidates: lasso__alpha in {0.0001, 0.01, 0.2, 10}",
        "by mean squared error on 2 shuffled folds",
        "the one with the best score",
        result.about["ties"],
        "pooled over all held-out rows",
        f"The estimate was {result.estimate:.4g}",
        f"dnest {dnest.__version__}",
        f"numpy {np.__version__}",
        "seed 0",
    ]:
        assert part in text
    assert not re.search("\n|threshold|permut|weights", text)


def test_the_methods_paragraph_follows_the_design():
    grid, per_row = {"alpha": np.logspace(-2, 2, 9)}, {"groups": np.arange(60) // 3}
    options = {"repeats": 2, "pooling": "folds", "rule": dnest.OneSE({"alpha": "high"}), "seed": 7}
    text = run(Ridge(), grid, X, Y, per_row | {"sample_weight": Y**2}, **options).methods()
    for part in [
        "folds of whole groups, repeated 2 times",
        "alpha from 0.01 to 100 (9 values, evenly spaced on a log scale)",
        "within one standard error",
        "weights were applied to the fits and scores",
        "with equal weights, and averaged over the repeats",
        "seed 7",
    ]:
        assert part in text
    assert "final model" not in text


def test_further_choices_and_questions_are_told():
    search = {"kind": "random", "description": "a random search of 4"}
    result = told(with_choices(with_questions(numeric())), search=search)
    for text in (result.methods(), " ".join(str(result).split())):
        for part in [
            "a random search of 4",
            "The decision threshold was chosen for the best cost on the winner's predictions",
            "Probabilities were calibrated by a sigmoid (Platt scaling) on the winner's",
            "Boosting was stopped early on a random 20% of each fit's own training rows.",
            "decision threshold 0.375",
            "p = 0.01",
            "99 permutations",
        ]:
            assert part in text


def test_run_writes_the_report_and_report_writes_it_again(command):
    estimate, page = command(*RUN, "--json").json["estimate"], Path("out/report.html")
    first = page.read_text()
    assert f"{estimate:.4g}" in first and "predicting outcome" in first and "Read 80 rows" in first
    page.unlink()
    assert command("report", "out").status == command("report", "out", "-o", "b.html").status == 0
    assert page.read_text() == Path("b.html").read_text() == first
    assert "holds no saved run" in command("report", "nowhere").refusal


def test_run_passes_on_its_permutations(command):
    assert "from 3 permutations" in command(*RUN, "--permutations", 3).out
    assert "repeated on 3 permutations" in words(Path("out/report.html"))


def test_a_page_of_the_user_is_not_overwritten(command):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "report-2.html" in command(*RUN).err
    assert "report-2.html" in command("report", "out").err
    assert "is not overwritten" in command("report", "out", "-o", "out/report.html").refusal
    assert Path("out/report.html").read_text() == "mine"


def test_a_report_that_cannot_be_written_does_not_lose_the_run(command, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("dnest.views.report.write_output", full)
    outcome = command(*RUN, "--json")
    assert outcome.json["estimate"] == dnest.load("out").estimate
    assert "No space left" in outcome.err and "again with: dnest report" in outcome.err


def test_a_search_with_every_further_choice_reaches_the_page(tmp_path):
    X, y = classification(150)
    search = dnest.HalvingSearch({"C": np.logspace(-3, 1, 4)}, factor=2, min_resources=20)
    options = {"threshold": "f1", "calibration": "sigmoid", "importance": 1}
    cv = dnest.NestedCV(LogisticRegression(), search, outer=2, inner=2, **options)
    cv.run(X, y, n_permutations=2, scheduler="sync").save(tmp_path / "run")
    result = dnest.load(tmp_path / "run")
    page = result.report(tmp_path / "r.html")
    assert drawn(page) == set(plots.KINDS) - {"predicted", "residuals"}
    for phrase in ("threshold", "calibration"):
        assert result.about[phrase] in words(page)


def test_the_answer_is_printed_before_the_report_is_written(command, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(dnest.Result, "report", interrupt)
    outcome = command(*RUN)
    assert (outcome.status, "approximate 95% interval" in outcome.out) == (130, True)

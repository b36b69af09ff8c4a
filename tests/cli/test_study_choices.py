"""Searches, thresholds and the rest give from a study file what they give from Python."""

from pathlib import Path

import numpy as np
import pytest
from cli_cases import QUICK, command_in, saved, visits
from scipy.stats import loguniform
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import dnest

TABLE = visits(120).drop(columns="Blood type")
TABLE["outcome"] = np.where(TABLE.outcome > 1.6, "ill", "well")
STUDY = """
data: visits.csv
target: outcome
metric: [brier, cost]
costs: {ill: {well: 4}, well: {ill: 1}}
pipeline: {model: sklearn.tree.DecisionTreeClassifier}
grid:
  model__ccp_alpha: {log: [1e-3, 1e-1]}
  model__max_depth: {linear: [1, 4], whole: true}
"""
SPACE = {"model__ccp_alpha": loguniform(1e-3, 1e-1), "model__max_depth": [1, 2, 3, 4]}
COSTS = dnest.Costs([[0, 4], [1, 0]])


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    command = command_in(tmp_path, capfd, monkeypatch)
    saved(TABLE)
    return command


@pytest.mark.parametrize(
    ("lines", "flags", "search", "options"),
    [
        ("", ["--search", "random", "--n-iter", 3], dnest.RandomSearch(SPACE, 3), {}),
        (
            "search: {kind: halving, factor: 2, min_resources: 10}\nn_iter: 4\nthreshold: cost",
            ["--search", "halving"],
            dnest.HalvingSearch(dnest.RandomSearch(SPACE, 4), factor=2, min_resources=10),
            {"threshold": COSTS},
        ),
        (
            "search: {kind: bayes, n_iter: 4, sampler: RandomSampler}\nimportance: 2",
            ["--calibration", "isotonic", "--threshold", "f1:ill"],
            dnest.BayesSearch(SPACE, 4, sampler="RandomSampler"),
            {"calibration": "isotonic", "threshold": "f1:ill", "importance": 2},
        ),
    ],
)
def test_a_study_file_equals_python_and_can_be_run_again(command, lines, flags, search, options):
    Path("mine.yaml").write_text(STUDY + lines)
    told = command("run", "mine.yaml", *QUICK, *flags, "--out", "run", "--json").json
    model = Pipeline([("model", DecisionTreeClassifier())])
    cv = dnest.NestedCV(model, search, outer=2, inner=2, scoring=["brier", COSTS], **options)
    X = TABLE.drop(columns="outcome")
    ours, theirs = dnest.load("run"), cv.run(X, TABLE.outcome)
    assert ours.metrics.estimate.tolist() == pytest.approx(theirs.metrics.estimate.tolist())
    assert ours.importance.importance.tolist() == theirs.importance.importance.tolist()
    assert command("run", "run/study.yaml", "--json").json["estimate"] == told["estimate"]
    said = [line.split(",")[1] for line in command("predict", "run", "visits.csv").out.split()]
    assert said[1:] == theirs.final_model.predict(X).tolist()


def test_early_stopping_of_the_preset(command):
    flags = "--model", "boosting", "--early-stopping", "--search", "random", "--n-iter", 1
    assert command("run", "visits.csv", "--target", "outcome", *QUICK, *flags, "--out", "run").out
    assert dnest.load("run").folds.rounds.notna().all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--n-iter", 5], "--n-iter is for --search"),
        (["--search", "bayesian"], "Did you mean 'bayes'"),
        (["--threshold", "cost"], "needs `costs`"),
        (["--threshold", "roc_auc"], "--threshold cannot be tuned"),
        (["--threshold", "0.3"], "names the metric"),
        (["--early-stopping"], "--early-stopping is for"),
        (["--permutations", 9, "--time", "age"], "--permutations needs rows"),
    ],
)
def test_refusals(command, flags, message):
    assert message in command("run", "visits.csv", "--target", "outcome", *QUICK, *flags).refusal


def test_the_report_takes_a_comparison_and_subgroups_and_names_presets_in_words(command):
    saved(TABLE.assign(site=np.resize(["north", "south"], 120)))
    for model in ("ridge", "lasso"):
        flags = "--model", model, "--drop", "site", "--out", f"{model}-run"
        assert command("run", "visits.csv", "--target", "outcome", *QUICK, *flags).status == 0
    assert command("report", "ridge-run", "--compare", "lasso-run", "--by", "site").status == 0
    page = Path("ridge-run/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("lasso-run", "north", "ridge logistic regression"))

"""`run`, `show` and `plan`: the numbers, the streams and the folder."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_cases import QUICK, command_in, saved, visits
from places import ROOT
from sklearn.linear_model import ElasticNet
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import dnest
from dnest.api import presets

EXAMPLES = ROOT / "examples"
RUN = ("run", "visits.csv", "--target", "outcome", *QUICK)


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    run = command_in(tmp_path, capfd, monkeypatch)
    saved(visits())
    return run


@pytest.mark.parametrize(
    ("flag", "argument"),
    [
        ("--groups", "groups"),
        ("--weights", "sample_weight"),
        ("--time", "time"),
        ("--stratify", "stratify"),
        ("--fold-ids", "fold_ids"),
    ],
)
def test_a_role_gives_the_numbers_of_python_and_is_no_feature(command, flag, argument):
    X = visits()
    extra = np.arange(len(X)) % (2 if flag == "--fold-ids" else 16) + 1
    saved(X.assign(extra=extra))
    found = command(*RUN, flag, " EXTRA", "--seed", 3, "--json").json
    y = X.pop("outcome")
    cv = dnest.NestedCV(*dnest.preset(None, X, "regression"), outer=2, inner=2, seed=3)
    result = cv.run(X, y, scheduler="sync", **{argument: extra})
    assert (found["task"], found["metric"], found["n_rows"]) == ("regression", "mse", 80)
    assert found["features"] == list(X)
    expected = [result.estimate, *result.interval]
    assert [found["estimate"], found["low"], found["high"]] == pytest.approx(expected, rel=1e-9)


def test_models_rule_repeats_and_metrics_reach_the_procedure(command):
    flags = ["--model", "ridge,lasso", "--rule", "one-se", "--repeats", 2, "--metric", "mae", "r2"]
    found = command(*RUN, *flags, "--json").json
    X = visits()
    y = X.pop("outcome")
    result = dnest.NestedCV(
        *dnest.preset(["ridge", "lasso"], X, "regression"),
        outer=2,
        inner=2,
        repeats=2,
        scoring=["mae", "r2"],
        rule=dnest.OneSE(presets.preset_simplicity),
    ).run(X, y, scheduler="sync")
    estimates = {name: row["estimate"] for name, row in found["metrics"].items()}
    assert estimates == pytest.approx(result.metrics.estimate.to_dict())


def test_exposure_models_the_rate(command):
    X, rng = visits().drop(columns="outcome"), np.random.default_rng(1)
    years = rng.uniform(0.5, 2, len(X)).round(2)
    events = rng.poisson(2 * years)
    saved(X.assign(outcome=events, years=years))
    found = command(*RUN, "--exposure", "years", "--json").json
    cv = dnest.NestedCV(
        *dnest.preset(None, X, "counts"), outer=2, inner=2, scoring="poisson_deviance"
    )
    expected = cv.run(X, events / years, sample_weight=years, scheduler="sync").estimate
    assert (found["task"], found["estimate"]) == ("counts", pytest.approx(expected))


def test_a_date_and_a_time_of_day_order_the_folds(command):
    moments = pd.Series(pd.date_range("2024-01-30", periods=80, freq="h")).sample(
        frac=1, random_state=0, ignore_index=True
    )
    clock = moments.dt.hour.astype(str) + ".00.00"  # as text, 10 would come before 9
    saved(visits().assign(day=moments.dt.date, clock=clock))
    assert command(*RUN, "--time", "day", "clock", "--out", "out").status == 0
    rows = dnest.load("out").predictions
    assert moments[rows.row].sort_values().tolist() == sorted(moments)[-len(rows) :]
    first, second = (moments[rows.row[rows.fold == fold]] for fold in (0, 1))
    assert first.max() < second.min()


def test_the_example_study_is_the_procedure_that_it_says(command):
    found = command("run", EXAMPLES / "diabetes.yaml", *QUICK, "--json").json
    X = pd.read_csv(EXAMPLES / "diabetes.csv")
    y = X.pop("progression")
    result = dnest.NestedCV(
        Pipeline([("scale", StandardScaler()), ("model", ElasticNet(max_iter=10_000))]),
        {"model__alpha": np.logspace(-2, 2, 20), "model__l1_ratio": [0.5, 0.75, 1]},
        outer=2,
        inner=2,
        scoring="rmse",
        rule=dnest.OneSE({"model__alpha": "high"}),
    ).run(X, y, stratify=y, scheduler="sync")
    assert (found["task"], found["estimate"]) == ("regression", pytest.approx(result.estimate))


def test_without_out_nothing_is_written(command, tmp_path):
    outcome = command(*RUN)
    assert "approximate 95% interval" in outcome.out
    assert "Nothing was written; --out DIR" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["visits.csv"]


def test_json_stands_alone_and_has_null_for_a_missing_interval(command):
    Path("study.yaml").write_text(
        "data: visits.csv\ntarget: outcome\ndrop: Blood type\nfinal: false\nscheduler: sync\n"
        "pipeline: {model: {class: sklearn.svm.SVR, verbose: true}}\ninner: 2\n"
        "outer: {class: sklearn.model_selection.ShuffleSplit, n_splits: 1}\n"
    )
    outcome = command("run", "study.yaml", "--json")
    assert outcome.json["low"] is None
    assert "optimization finished" in outcome.err  # which libsvm prints from C


def test_the_saved_study_runs_again_after_the_project_has_moved(command, tmp_path):
    Path("a").mkdir()
    shutil.move("visits.csv", "a")
    first = command("run", "a/visits.csv", *RUN[2:], "--seed", 7, "--out", "a/out", "--json").json
    shutil.move("a", "b")
    journals = list(Path("b/out/work").glob("journal-*"))
    assert command("run", "b/out/study.yaml", "--json").json["estimate"] == first["estimate"]
    assert list(Path("b/out/work").glob("journal-*")) == journals  # it resumed
    shown = command("show", "b/out", "--json").json
    assert shown | {"notes": None} == first | {"notes": None}
    assert "Task: regression" in command("show", "b/out").out


def test_a_refused_store_keeps_its_study(command):
    command(*RUN, "--out", "out")
    before = {path: path.read_bytes() for path in Path("out").glob("*.*")}
    refusal = command(*RUN, "--out", "out", "--drop", "age").refusal
    assert "What differs: the features" in refusal
    assert "a new folder for --out" in refusal
    assert {path: path.read_bytes() for path in Path("out").glob("*.*")} == before


def test_a_study_file_of_the_user_is_not_overwritten(command):
    Path("study.yaml").write_text(mine := "# mine\ndata: visits.csv\ntarget: outcome\nout: .\n")
    assert "study-2.yaml" in command("run", "study.yaml", *QUICK).err
    assert Path("study.yaml").read_text() == mine
    edited = Path("study-2.yaml").read_text() + "# a remark\n"
    Path("study-2.yaml").write_text(edited)
    assert command("run", "study-2.yaml").status == 0
    assert Path("study-2.yaml").read_text() == edited


def test_ctrl_c_exits_cleanly_and_leaves_the_study(command, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(dnest.Plan, "run", interrupt)
    outcome = command(*RUN, "--out", "out")
    assert (outcome.status, outcome.out) == (130, "")
    assert "the same command resumes" in outcome.err
    assert "target: outcome" in Path("out/study.yaml").read_text()


def test_the_cluster_gets_the_options_of_the_file_and_the_flags(command, monkeypatch):
    def cluster(**options):
        raise dnest.WorkerError(repr(sorted(options.items())))

    monkeypatch.setattr(dnest, "cluster", cluster)
    Path("s.yaml").write_text(
        "data: visits.csv\ntarget: outcome\ncluster: {kind: slurm, walltime: 12:00:00}\n"
    )
    refusal = command("run", "s.yaml", "--cluster", "slurm", "--jobs", 3).refusal
    assert refusal == "[('jobs', 3), ('kind', 'slurm'), ('walltime', '12:00:00')]"


def test_a_module_beside_the_study_serves_run_and_predict(command, monkeypatch):
    monkeypatch.setattr(sys, "path", original := list(sys.path))
    before = list(original)
    Path("code").mkdir()
    Path("code/own_step.py").write_text(
        "from sklearn.linear_model import Ridge\nclass Mine(Ridge):\n    pass\n"
    )
    Path("s.yaml").write_text(
        "data: visits.csv\ntarget: outcome\npython_path: code\nout: out\n"
        "pipeline: {encode: dnest.TableEncoder, model: own_step.Mine}\n"
    )
    assert command("run", "s.yaml", *QUICK).status == 0
    sys.path[:] = before
    del sys.modules["own_step"]
    assert len(command("predict", "out", "visits.csv").out.splitlines()) == 81


def test_plan_tells_the_work_and_does_none(command, monkeypatch):
    monkeypatch.delattr(dnest.Plan, "run")
    words = ("plan", *RUN[1:], "--drop", "age", "--out", "out")
    planned = command(*words, "--json").json
    assert [fold["held_out"] for fold in planned["folds"]] == [40, 40]
    assert planned["counts"]["refit"] == 2
    text = " ".join(command(*words).out.split())
    assert "age number" in text
    assert "left out: as asked" in text
    assert "The audit passed" in text
    assert "Swept" in text
    assert "result." not in text
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "outcom"], "--target names 'outcom', which is not a column of visits.csv."),
        (["--group", "age"], "dnest run has no --group. Did you mean '--groups'?"),
        (["--task", "regresion"], "--task cannot be 'regresion'. Did you mean 'regression'?"),
        (["--outer", "1"], "--outer must be a whole number of at least 2"),
        (["--outer", "500"], "--outer asks for 500 folds"),
        (["--seed", "x"], "--seed must be a whole number; received 'x'."),
        (["--header-line", "x"], "--header-line must be a whole number"),
        (["--metric", "rmes"], "--metric names 'rmes'"),
        (["--model", "forrest"], "Did you mean 'forest'?"),
        (["--jobs", "0"], "--jobs must be a number of cores"),
        (["--weights", "dose"], "--weights is negative"),
        (["--weights", "Blood type"], "--weights needs numbers"),
        (["--time", "Blood type"], "--time needs numbers, dates or times of day"),
        (["--groups", "outcome"], "both --target and --groups"),
        (["--keep", "outcome"], "--keep names the target"),
        (["--drop", "*"], "No column is left"),
        (["--task", "classification"], "too many for classes"),
        (["--task", "counts"], "goes down to"),
        (["--cluster", "local"], "Give cluster or scheduler, not both"),
        (["--out", "visits.csv"], "Cannot write to"),
        (["--repeats", "1000000000"], "raise `max_fits` in a study file"),
    ],
)
def test_a_refusal_is_one_line_about_flags(command, flags, message):
    refusal = command(*RUN, *flags).refusal
    assert message in refusal
    assert "\n" not in refusal


def test_gaps_and_infinities_that_no_fold_can_take_are_located(command):
    table = visits().assign(site=[1, 2, None, 3] * 20, years=[1, 0] * 40, huge=[np.inf, 1] * 40)
    saved(table)
    assert (
        "'site' is missing in 20 rows, first in row 3" in command(*RUN, "--groups", "site").refusal
    )
    assert "'years' is not above 0" in command(*RUN, "--exposure", "years").refusal
    assert "infinite values in 'huge'" in command(*RUN).refusal
    assert "'huge' is infinite in 40 rows" in command(*RUN, "--target", "huge").refusal


def test_what_is_absent_is_named(command):
    assert command("run", "visits.csv").refusal == "--target is required."
    assert "absent.yaml: No such file" in command("run", "absent.yaml").refusal
    assert "absent.csv" in command("run", "absent.csv", "--target", "y").refusal
    assert "holds no saved run" in command("show", "absent").refusal


def test_the_help_names_every_preset(command):
    text = command("run", "--help").out
    assert [name for name in presets.NAMES if name not in text] == []

"""Under default settings, the command gives usable risks and amounts."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_cases import QUICK, command_in, saved, visits
from scipy.special import expit
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_tweedie_deviance

import dnest


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    return command_in(tmp_path, capfd, monkeypatch)


@pytest.fixture
def run(command):
    def run(table, *flags):
        return command("run", saved(table), "--target", "y", "--json", *QUICK, *flags).json

    return run


def risks(n=400, level=0.0, seed=0):
    """Six correlated signs of one illness, for which the strongest penalty ranks well."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=n)
    table = pd.DataFrame(severity[:, None] + rng.normal(size=(n, 6))).add_prefix("sign_")
    return table.assign(y=(rng.random(n) < expit(level + 2 * severity)).astype(int))


def policies(n=1000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"cover": rng.lognormal(12, 2, n), "age": rng.uniform(20, 80, n)})
    table["years"] = rng.uniform(0.2, 1, n)
    rate = (table.cover / 4e5) ** 0.5 * np.exp(-table.age / 100)
    claims = rng.poisson(rate * table.years)
    cost = rng.gamma(3 * claims + 1e-9, 10 * table.age) * (claims > 0)
    return table.assign(claims=claims, cost=cost.round(2)), rate


def test_rare_cases_are_tuned_by_log_loss(run):
    answer = run(risks(level=-4))
    assert answer["metric"] == "log_loss"
    assert answer["estimate"] < 0.85 * answer["baseline"]["log_loss"]["estimate"]


def test_python_has_the_same_defaults():
    table = risks(60)
    X, y = table.drop(columns="y"), table.y
    asked = [("lasso", "classification"), ("svm", "classification"), (None, "counts")]
    plans = [dnest.NestedCV(*dnest.preset(model, X, task)).plan(X, y) for model, task in asked]
    metrics = [plan._study.metrics[0].name for plan in plans]
    assert metrics == ["log_loss", "accuracy", "poisson_deviance"]
    assert not any("calibrate" in plan.counts for plan in plans)


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy"])
def test_a_metric_without_scale_leaves_usable_risks_though_sites_differ(metric):
    table, new = risks(level=-1), risks(3000, level=-1, seed=1)
    X, y = table.drop(columns="y"), table.y
    # The sites differ in their share of cases, which a steep calibration must not magnify.
    sites = pd.qcut(y + np.random.default_rng(3).normal(scale=3, size=len(y)), 6, labels=False)
    pipeline = dnest.preset(None, X, "classification")[0]

    def loss(penalty, **options):
        grid = {"model__penalty": [penalty, penalty / 2]}
        cv = dnest.NestedCV(pipeline, grid, outer=2, inner=3, scoring=metric, **options)
        model = cv.run(X, y, groups=sites, scheduler="sync").final_model
        return log_loss(new.y, model.predict_proba(new[X.columns]))

    tuned = loss(1e-4, calibration=False)
    assert loss(1.0) < 1.02 * tuned < 0.85 * loss(1.0, calibration=False)


def test_accuracy_on_rare_cases_does_not_choose_the_empty_lasso(run):
    run(risks(level=-5), "--model", "lasso", "--metric", "accuracy", "--out", "run")
    assert np.count_nonzero(dnest.load("run").coefficients.coefficient) > 2


@pytest.mark.parametrize("covariates", [[], ["centre"]])
@pytest.mark.parametrize("task", ["classification", "counts", "tweedie"])
def test_a_level_without_events_keeps_a_plausible_risk(task, covariates):
    table = risks(level=-2)
    is_empty = (table.y == 0) & (table.index < 25)
    X = table.drop(columns="y").assign(centre=np.where(is_empty, "small", table.index % 3))
    model = dnest.preset(None, X, task, covariates=covariates)[0].set_params(model__penalty=1e-8)
    model.fit(X, table.y)
    means = model.predict_proba(X)[:, 1] if task == "classification" else model.predict(X)
    assert 0.1 < means[is_empty].sum() < 1
    assert means.sum() == pytest.approx(table.y.sum(), rel=0.01)


@pytest.mark.parametrize(
    ("column", "code"), [("score", 99), ("flag", 9), ("weight", -1), ("weight", 999.9)]
)
def test_a_code_in_one_column_stops_and_can_be_declared_there_alone(command, column, code):
    rng = np.random.default_rng(0)
    table = visits().assign(score=rng.integers(1, 6, 80), flag=rng.integers(0, 2, 80))
    table = table.assign(weight=rng.normal(80, 10, 80).round(1), level=np.arange(80) * 7 % 110)
    table.loc[:3, column] = code
    words = "plan", saved(table), "--target", "outcome", "--json"
    assert f"{code}" in command(*words).refusal
    assert command(*words, "--missing", f"{column}={code}").json["warnings"] == []
    read = dnest.read_table("visits.csv", missing=f"{column}={code}")
    assert read.isna().sum().loc[lambda n: n > 0].to_dict() == {column: 4}


def test_a_typing_error_is_named_and_does_little_harm(run):
    table = visits(400).rename(columns={"outcome": "y"})
    clean = run(table)["estimate"]
    table.loc[9, "dose"] = 2700
    answer = run(table)
    assert "'dose' is 2700 in row 10" in answer["warnings"][0]
    assert answer["estimate"] < 1.4 * clean


def test_nil_claims_and_refunds(command, run):
    table = policies()[0].rename(columns={"cost": "y"})
    paid = table.index[table.y > 0]
    table.loc[paid[:5], "y"] = 0
    assert run(table, "--exposure", "claims")["n_rows"] == len(paid) - 5
    table.loc[paid[:2], "y"] = -120
    words = "plan", saved(table), "--target", "y", "--drop", "claims"
    assert "--task regression" in command(*words).refusal


def test_a_forest_gives_no_risk_of_zero():
    table = risks(100, level=-2)
    X, y = table.drop(columns="y"), table.y
    pipeline = dnest.preset("forest", X, "classification")[0]
    cv = dnest.NestedCV(pipeline, {"model__n_estimators": [5, 10]}, outer=2, inner=2)
    assert cv.run(X, y, scheduler="sync").predictions.proba_1.min() > 0.005


def test_a_skewed_feature_does_not_blow_up_the_counts(run):
    table, rate = policies()
    table = table.rename(columns={"claims": "y"}).drop(columns="cost")
    best = mean_poisson_deviance(table.y / table.years, rate, sample_weight=table.years)
    assert run(table, "--exposure", "years")["estimate"] < 1.03 * best
    assert run(table, "--exposure", "years", "--defaults", "0.1")["estimate"] > 1.2 * best


@pytest.mark.parametrize("rounding", [2, 0])
def test_costs_get_tweedie_and_add_up(run, rounding):
    table = policies()[0].rename(columns={"cost": "y"}).round({"y": rounding})
    answer = run(table, "--exposure", "years", "--drop", "claims", "--out", "run")
    assert (answer["task"], answer["metric"]) == ("tweedie", "tweedie_deviance")
    held = dnest.load("run").predictions
    assert held.y_pred.min() > 0
    assert held.y_pred @ held.weight == pytest.approx(table.y.sum(), rel=0.1)
    rescored = dnest.load("run").rescore("tweedie_deviance:1.2").estimate.iloc[0]
    for ours, power in [(answer["estimate"], 1.5), (rescored, 1.2)]:
        theirs = mean_tweedie_deviance(
            held.y_true, held.y_pred, sample_weight=held.weight, power=power
        )
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "flags", [("--exposure", "claims"), ("--model", "gamma", "--drop", "claims")]
)
def test_severity_is_modelled_on_the_rows_with_claims(run, flags):
    table = policies()[0].rename(columns={"cost": "y"})
    answer = run(table, *flags)
    assert (answer["metric"], answer["n_rows"]) == ("gamma_deviance", (table.claims > 0).sum())
    assert f"an amount of 0: {(table.claims == 0).sum()} rows" in " ".join(answer["notes"])


def test_a_pipeline_of_the_users_is_tuned_by_deviance_given_an_exposure(command):
    saved(policies(100)[0].drop(columns=["cost", "cover"]))
    study = "data: visits.csv\ntarget: claims\nexposure: years\ncovariates: age\npipeline:\n"
    Path("s.yaml").write_text(f"{study}  model: sklearn.dummy.DummyRegressor\n")
    answer = command("run", "s.yaml", "--json", *QUICK).json
    assert answer["metric"] == "poisson_deviance"
    assert answer["covariates_only"]["estimate"] == pytest.approx(answer["estimate"], rel=0.5)


@pytest.mark.parametrize("task", ["regression", "counts"])
@pytest.mark.parametrize(("name", "size"), [("forest", "n_estimators"), ("boosting", "max_iter")])
def test_trees_do_not_depend_on_the_units_of_the_target(name, size, task):
    table = visits(200)
    X, y = table.drop(columns="outcome"), table.outcome - table.outcome.min()
    cv = dnest.NestedCV(
        dnest.preset(name, X, task)[0], {f"model__{size}": [5, 10]}, outer=2, inner=2, scoring="r2"
    )
    tiny, usual = (cv.run(X, y * unit, scheduler="sync").estimate for unit in (1e-9, 1))
    assert usual > 0.2 and tiny == pytest.approx(usual, abs=0.02)


def test_covariates_and_coefficients_from_the_command(command, run):
    table = visits().rename(columns={"outcome": "y", "dose": "=dose"})
    answer = run(table, "--covariates", "blood*", "AGE", "--model", "lasso", "--out", "run")
    gain = answer["covariates_only"]
    assert gain["low"] < gain["difference"] == answer["estimate"] - gain["estimate"] < gain["high"]
    listed = pd.read_csv(io.StringIO(command("coefficients", "run").out), index_col="feature")
    assert listed.coefficient["'=dose"] == pytest.approx(1, abs=0.4)
    assert command("coefficients", "run", "-o", "visits.csv").refusal
    assert "both name 'age'" in (
        command(
            "plan", "visits.csv", "--target", "y", "--covariates", "age", "--drop", "age"
        ).refusal
    )


def test_a_study_that_the_first_release_saved_keeps_its_procedure(command):
    table = risks(80).assign(crp=np.random.default_rng(0).lognormal(0, 2, 80))
    study = (
        "data: visits.csv\ntarget: y\ntask: classification\nmodel: [logistic]\nmetric: [roc_auc]\n"
    )
    Path("old.yaml").write_text(
        f"# The study that dnest ran here (checksum 0123456789ab).\n{study}"
    )
    saved(table)
    old = command("run", "old.yaml", "--json", *QUICK, "--out", "old").json
    X = table.drop(columns="y")
    pipeline, grid = dnest.preset(None, X, "classification")
    plain = pipeline.set_params(encode=dnest.TableEncoder(), model__corrected=False)
    expected = dnest.NestedCV(plain, grid, outer=2, inner=2, scoring="roc_auc").run(X, table.y)
    assert old["estimate"] == pytest.approx(expected.estimate)
    assert dnest.load("old").record.calibration is None
    assert "defaults: '0.1'" in Path("old/study.yaml").read_text()

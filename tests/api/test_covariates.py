"""Covariates are not penalized, and the run reports its gain over them alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

import dnest

FOLDS = KFold(3, shuffle=True, random_state=0)
EXACT = {"solver": "newton-cholesky", "tol": 1e-10}
REFERENCES = {
    "regression": (LinearRegression(), "predict", mean_squared_error),
    "classification": (LogisticRegression(C=np.inf, **EXACT), "predict_proba", log_loss),
    "counts": (PoissonRegressor(alpha=0, **EXACT), "predict", mean_poisson_deviance),
}


def cohort(task="regression", n=150, p=300, heritable=0.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.binomial(2, 0.3, (n, p)).astype(np.int8)).add_prefix("snp")
    X = X.assign(sex=rng.choice(["f", "m"], n), age=rng.normal(50, 10, n))
    signal = 2.0 * (X.sex == "m") + (X.age - 50) / 20 - 1 + heritable * X.snp0
    if task == "counts":
        return X, rng.poisson(np.exp(signal / 2))
    y = signal + rng.normal(size=n) * (1 if task == "classification" else 0.5)
    return X, (y > 0).astype(int) if task == "classification" else y


def planned(model, X, y, task, weights=None, **options):
    preset = dnest.preset(model, X, task, covariates=["sex", "age"])
    return dnest.NestedCV(*preset, outer=FOLDS, inner=2, **options).plan(
        X, y, sample_weight=weights
    )


@pytest.mark.parametrize("model", ["ridge", "lasso"])
@pytest.mark.parametrize("task", REFERENCES)
def test_noise_beside_the_covariates_costs_nearly_nothing(model, task):
    X, y = cohort(task)
    weights = np.linspace(0.5, 2, len(y))
    plan = planned(model, X, y, task, weights, final=False)
    assert "Real work: 0 plain fits" in plan.explain()
    result = plan.run(scheduler="sync")
    reference, method, loss = REFERENCES[task]
    design = np.column_stack([X.sex == "m", X.age])
    fitted = {"cv": FOLDS, "method": method, "params": {"sample_weight": weights}}
    alone = loss(y, cross_val_predict(reference, design, y, **fitted), sample_weight=weights)
    gain = result.covariates_only.iloc[0]
    assert gain.estimate == pytest.approx(alone, rel=1e-4)
    assert gain.difference == pytest.approx(result.estimate - gain.estimate)
    assert result.estimate < 1.15 * alone and not result.declined


def test_a_real_gain_is_stated_and_saved_whichever_graph_runs(tmp_path):
    X, y = cohort(p=5, heritable=1.0)
    plan = planned("lasso", X, y, "regression")
    result = plan.run(scheduler="sync", store=tmp_path)
    assert result.covariates_only.high.iloc[0] < 0
    assert "covariates alone (sex and age)" in str(result) and "is better" in result.methods()
    for other in (dnest.load(tmp_path), plan.run(scheduler="sync", optimize=False)):
        pd.testing.assert_frame_equal(other.covariates_only, result.covariates_only)


def test_the_audit_watches_the_fit_of_the_covariates():
    plan = planned("neighbours", *cohort(p=2), "regression")
    keys = {key[0].partition("-")[0]: key for key in plan.graph if key[1:] == (0,)}
    fit = plan.graph[keys["fit_covariates"]]
    with pytest.raises(dnest.LeakageError, match=r"fit.covariates"):
        plan.audit(plan.graph | {fit.key: fit.substitute({keys["train"]: keys["test"]})})


def test_the_covariates_get_a_threshold_if_the_model_does():
    X, y = cohort(p=1, n=300)
    rare = y + np.random.default_rng(1).normal(size=300) > 2.3
    result = planned("ridge", X, rare, "classification", threshold="f1").run(scheduler="sync")
    assert result.covariates_only.estimate["f1"] == pytest.approx(result.estimate, abs=0.1)


@pytest.mark.parametrize(
    ("covariates", "words"), [(["sexx"], "Did you mean 'sex'"), ("name", "too many for 150 rows")]
)
def test_unusable_covariates_are_refused(covariates, words):
    X = cohort(p=1)[0].assign(name=list(map(str, range(150))))
    with pytest.raises(dnest.InputError, match=words):
        dnest.preset("ridge", X, "regression", covariates=covariates)

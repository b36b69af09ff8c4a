"""Predictions that are rebuilt from the table of coefficients equal those of the final model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

import dnest

PERIODS = {"day": 86_400, "week": 604_800, "year": 365.2425 * 86_400}


def patients(seed=0, n=200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(50, 10, n),
            "crp": rng.lognormal(0, 1.5, n),
            "site": rng.choice(["a", "b", "c"], n, p=[0.2, 0.5, 0.3]),
            "grade": rng.integers(1, 5, n),
            "ward": rng.choice(["x", "y"], n),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9000, n), "h"),
        }
    )
    signal = (X.age - 50) / 10 + np.log(X.crp) / 2 + (X.site == "a") + rng.normal(size=n) / 2
    signal += 1.5 * (X.grade == 2) - 0.4
    return X.mask(rng.random(X.shape) < 0.06), signal.to_numpy()


def new_rows():
    X = patients(1, 40)[0]
    X.loc[0, ["age", "crp", "site", "ward"]] = 400, 1e5, "new", "new"
    X.loc[1, "crp"] = 0
    return X


def rebuilt(table, X):
    """The sum of the terms, by the manual's rules."""
    total = np.full(len(X), table.coefficient.iloc[0])
    for name, terms in table.iloc[1:].groupby("column"):
        x = X[name]
        is_level = terms.feature.str.startswith(f"{name}=")
        levels, terms = terms[is_level], terms[~is_level]
        if len(levels):
            by_level = dict(zip(levels.level.fillna("(gap)"), levels.coefficient, strict=True))
            filled = x.astype(object).fillna(levels.if_missing.fillna("(gap)").iloc[0])
            total += [by_level.get(level, by_level["(other)"]) for level in filled]
        if x.dtype.kind == "M":
            x = (x - pd.Timestamp(0)).dt.total_seconds()
        for term in terms.itertuples():
            cycle, _, wave = term.transform.partition("_")
            value = getattr(np, wave)(2 * np.pi * x / PERIODS[cycle]) if wave else x
            value = value.fillna(term.if_missing).clip(term.lower, term.upper)
            value = np.log(value + term.shift) if term.transform == "log" else value
            total += term.coefficient * (x.isna() if term.transform == "missing" else value)
    return np.asarray(total, float)


def run(estimator, grid, X, y, **options):
    return dnest.NestedCV(estimator, grid, outer=2, inner=2, **options).run(X, y, scheduler="sync")


@pytest.mark.parametrize(
    ("model", "task", "covariates"),
    [("ridge", "regression", []), ("lasso", "gamma", ["site", "age"]), ("ridge", "tweedie", [])],
)
def test_amounts(model, task, covariates):
    X, signal = patients()
    y, link = (signal, np.positive) if task == "regression" else (np.exp(signal), np.exp)
    result = run(*dnest.preset(model, X, task, covariates=covariates), X, y)
    table = result.coefficients.set_index("feature", drop=False)
    expected = result.final_model.predict(new_rows())
    np.testing.assert_allclose(link(rebuilt(table, new_rows())), expected, rtol=1e-6, atol=1e-7)
    assert table.coefficient["age"] == pytest.approx(0.1, abs=0.025)
    assert table.loc["site=b", ["coefficient", "transform"]].tolist() == [0, "reference"]
    assert table.feature.str.startswith("log(crp + ").sum() == 1
    assert task != "regression" or {"grade", "grade=2"} <= set(table.feature)
    assert ("relativity" in table) == (task != "regression")


@pytest.mark.parametrize(
    "options",
    [{}, {"positive": "no"}, {"scoring": "roc_auc"}, {"calibration": "sigmoid"}],
    ids=str,
)
def test_risks_with_their_calibration(options):
    X, signal = patients()
    y = np.where(signal + np.random.default_rng(2).normal(size=200) > 0.5, "yes", "no")
    result = run(*dnest.preset(None, X, "classification"), X, y, **options)
    table = result.coefficients
    expected = result.final_model.predict_proba(new_rows())[:, 0 if "positive" in options else 1]
    np.testing.assert_allclose(expit(rebuilt(table, new_rows())), expected, atol=1e-7)
    np.testing.assert_allclose(np.log(table.odds_ratio), table.coefficient, atol=1e-12)


def test_several_classes():
    X, signal = patients()
    y = np.digitize(signal, [-0.5, 1])
    result = run(*dnest.preset(None, X, "classification"), X, y, scoring="accuracy")
    scores = [rebuilt(table, new_rows()) for _, table in result.coefficients.groupby("class")]
    expected = result.final_model.predict_proba(new_rows())
    np.testing.assert_allclose(softmax(scores, axis=0).T, expected, atol=1e-7)


@pytest.mark.parametrize(
    "then",
    [[StandardScaler(), PCA(3, whiten=True)], [MinMaxScaler(), SelectKBest(f_regression, k=4)]],
)
def test_a_pipeline_of_the_users(then):
    X, y = patients()
    numbers = make_pipeline(SimpleImputer(add_indicator=True), RobustScaler())
    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first"))
    encode = make_column_transformer((numbers, ["crp", "age"]), (labels, ["site"]))
    result = run(make_pipeline(encode, *then, Ridge()), [{}], X, y)
    new = new_rows()[1:]
    np.testing.assert_allclose(rebuilt(result.coefficients, new), result.final_model.predict(new))


def test_a_model_that_is_not_linear_is_refused_by_its_step():
    X, y = np.random.default_rng(0).normal(size=(2, 30, 1))
    curved = run(make_pipeline(PolynomialFeatures(), LinearRegression()), [{}], X, y[:, 0])
    with pytest.raises(dnest.InputError, match="PolynomialFeatures is not known"):
        _ = curved.coefficients
    with pytest.raises(dnest.InputError, match="KNeighborsRegressor, which has no coefficients"):
        _ = run(*dnest.preset("knn", X, "regression"), X, y[:, 0]).coefficients

"""Sweeps that stand in for plain fits, and those whose solver depends on the kind of X."""

from functools import wraps

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dnest
from dnest.graph.nodes import outer
from dnest.sweeps import inputs
from dnest.sweeps.families import glm
from dnest.sweeps.interface import Sweep
from dnest.sweeps.registry import sweep_for
from dnest.sweeps.solvers import dual_ridge

pytestmark = pytest.mark.filterwarnings("ignore")


def data(n, p):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))).clip(min=0) * rng.uniform(1, 3, p)
    return X, X[:, :4].sum(axis=1) + rng.normal(size=n), rng.uniform(0.3, 2, n)


@pytest.mark.parametrize("kind", ["wide", "tall frame", "sparse"])
@pytest.mark.parametrize(
    "model",
    [Lasso(0.3), Lasso(1e-3), ElasticNet(0.05), Ridge(), dnest.RelativeElasticNet()],
    ids=repr,
)
def test_a_refit_by_the_sweep_is_the_estimators_own(model, kind, monkeypatch):
    X, y, weights = data(40, 12 if "tall" in kind else 150)
    X = {"sparse": sparse.csr_matrix, "tall frame": pd.DataFrame}.get(kind, np.asarray)(X)
    X = X.add_prefix("x") if "frame" in kind else X
    name = "penalty" if hasattr(model, "penalty") else "alpha"
    pipeline = make_pipeline(StandardScaler(with_mean=kind != "sparse"), clone(model))
    step = pipeline.steps[-1][0]
    grid, rows = {f"{step}__{name}": [getattr(model, name)] * 2}, np.arange(40)
    cv = dnest.NestedCV(pipeline, grid, outer=[(rows[:36], rows[36:])], inner=2, final=False)
    expected = clone(pipeline).fit(X[:36], y[:36], **{f"{step}__sample_weight": weights[:36]})
    refits = []
    monkeypatch.setattr(outer, "read_features", lambda refit, X: refits.append(refit))

    monkeypatch.setattr(inputs, "_LEAST_CELLS", 0)
    if not (kind == "sparse" and isinstance(model, Ridge)):
        monkeypatch.setattr(
            type(model), "fit", wraps(type(model).fit)(lambda *given, **more: 1 / 0)
        )
    cv.run(X, y, sample_weight=weights, scheduler="sync")
    np.testing.assert_allclose(refits[0].predict(X), expected.predict(X), rtol=1e-7)
    for ours, theirs in zip(refits[0], expected, strict=True):
        for attribute in (name for name in vars(theirs) if name.endswith("_")):
            found, wanted = (np.asarray(getattr(one, attribute)) for one in (ours, theirs))
            is_close = wanted.dtype == float and np.allclose(found, wanted, 1e-6, 1e-9)
            assert found.shape == wanted.shape and (is_close or (found == wanted).all()), attribute


def test_single_precision_products_are_corrected_to_double(monkeypatch):
    monkeypatch.setattr(dual_ridge, "_LEAST_ROWS", 0)
    X, y, weights = data(130, 300)
    weights[:5], settings = 0, [{"alpha": alpha} for alpha in np.logspace(-1, 4, 6)]
    swept = sweep_for(Ridge(), Sweep).fit(Ridge(), settings, X, y, weights)
    for setting, coefs in zip(settings, swept.coefs, strict=True):
        np.testing.assert_allclose(
            coefs[:, 0], Ridge(**setting).fit(X, y, weights).coef_, atol=1e-10
        )


TIGHT = {"tol": 1e-9, "max_iter": 10_000, "random_state": 0}


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(l1_ratio=1, solver="liblinear", class_weight="balanced", **TIGHT),
        LogisticRegression(l1_ratio=1, solver="liblinear", intercept_scaling=3, **TIGHT),
        LogisticRegression(l1_ratio=0.5, solver="saga", **TIGHT),
        LogisticRegression(**TIGHT),
    ],
    ids=["liblinear", "intercept_scaling", "saga", "lbfgs"],
)
def test_logistic_paths_have_their_solvers_objective(model, is_sparse, monkeypatch):
    monkeypatch.setattr(glm, "MOST_DIMENSIONS", 3)
    if not is_sparse:  # there saga stops off the solution whatever its tol, and must be followed
        monkeypatch.setattr("dnest.sweeps.families.logistic._follow_saga", lambda *given: None)
    X, y, weights = data(60, 8)
    X, y = sparse.csr_matrix(X) if is_sparse else X, y > np.quantile(y, 0.7)
    scaler, settings = StandardScaler(with_mean=not is_sparse), [{"C": 0.2}, {"C": 2}]
    swept = sweep_for(model, Sweep).after(scaler, model).fit(model, settings, X, y, weights)
    scaled = scaler.fit_transform(X)
    for setting, scores in zip(settings, swept.predict(X, "decision_function"), strict=True):
        plain = clone(model).set_params(**setting).fit(scaled, y, weights)
        np.testing.assert_allclose(scores, plain.decision_function(scaled), atol=1e-4)


@pytest.mark.parametrize("model", [Ridge(), Lasso(), PoissonRegressor()], ids=repr)
def test_one_hot_columns_are_swept(model):
    X, y, _ = data(80, 4)
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), model)
    grid = {f"{pipeline.steps[-1][0]}__alpha": [0.01, 0.1, 1]}
    plan = dnest.NestedCV(pipeline, grid, outer=2, inner=2, final=False).plan(X.round(), abs(y))
    options = {"scheduler": "sync", "n_permutations": 2 if isinstance(model, Ridge) else 0}
    swept, plain = (plan.run(optimize=optimize, **options) for optimize in (True, False))
    assert "over alpha" in plan.explain() and swept.declined == {}
    assert swept.estimate == plain.estimate
    np.testing.assert_allclose(swept.inner.score, plain.inner.score, rtol=1e-2)
    if options["n_permutations"]:
        np.testing.assert_allclose(swept.null_scores.score, plain.null_scores.score)

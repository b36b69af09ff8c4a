"""Penalized linear models, for which users have specialists such as glmnet to turn to.

The presets' encoder leaves these columns as they are, so the peers fit the same models.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from studies import STUDIES, Penalized, Study, exposure, genotypes, penalties, table

import dnest

# By likelihood: the preset's task and its metric.
TASKS = {
    "gaussian": ("regression", "mse"),
    "binomial": ("classification", "log_loss"),
    "multinomial": ("classification", "log_loss"),
    "poisson": ("counts", "poisson_deviance"),
    "gamma": ("gamma", "gamma_deviance"),
    "tweedie": ("tweedie", "tweedie_deviance"),
}


def lasso_preset(likelihood, X, y, weights=None):
    task, metric = TASKS[likelihood]
    pipeline, grid = dnest.preset("lasso", X, task)
    problem = Penalized(likelihood, grid["model__penalty"], "share", standardize=True)
    return Study(pipeline, grid, X, y, metric, weights, penalized=problem)


def logistic_preset(n, p):
    X, y = genotypes(n, p)
    return lasso_preset("binomial", X, (y > 0).astype(int))


def gaussian_preset(n, p):
    return lasso_preset("gaussian", *genotypes(n, p))


def multinomial_preset(n, p):
    X, y = table(n, p)
    return lasso_preset("multinomial", X, np.digitize(y, [-0.6, 0.6]))


def policies(likelihood, n, p):
    """A few measurements and many flags, with claims or their costs."""
    rng = np.random.default_rng(5)
    flags = rng.random((n, p - 4)) < rng.uniform(0.02, 0.3, p - 4)
    X, years = np.column_stack([rng.normal(size=(n, 4)), flags]), exposure(n)
    risk = np.exp(0.4 * scale(X @ (rng.normal(size=p) * (np.arange(p) % 3 == 0))))
    if likelihood == "gamma":
        return lasso_preset(likelihood, X, rng.gamma(2, risk / 2))
    claims = rng.poisson(0.15 * years * risk)
    totals = claims if likelihood == "poisson" else rng.gamma(2 * claims, 0.5)
    return lasso_preset(likelihood, X, totals / years, years)


def scaled_lasso(n, p):
    X, y = genotypes(n, p)
    alphas = penalties(scale(X), y, 30, 0.03)
    pipeline = make_pipeline(StandardScaler(), linear_model.Lasso())
    problem = Penalized("gaussian", alphas, "alpha", standardize=True)
    return Study(pipeline, {"lasso__alpha": alphas}, X.astype(float), y, penalized=problem)


def sparse_lasso(n, p):
    """Twelve factors, one of which has most of the levels."""
    rng = np.random.default_rng(6)
    levels = [2, 2, 2, 4, 4, 7, 12, 24, 50, 65, 89]
    codes = np.column_stack([rng.integers(k, size=n) for k in [*levels, p - sum(levels)]])
    X = OneHotEncoder().fit_transform(codes)
    y = scale(X @ rng.laplace(size=X.shape[1])) + 0.6 * rng.normal(size=n)
    alphas = penalties(X, y, 30, 0.001)
    problem = Penalized("gaussian", alphas, "alpha")
    return Study(linear_model.Lasso(), {"alpha": alphas}, X, y, penalized=problem)


def l1_logistic(n, p, **settings):
    """Unlike the specialists, liblinear penalizes the intercept, unless its scaling is large."""
    X, score = table(n, p)
    y = (score > np.median(score)).astype(int)
    X[:, :40] += 0.8 * y[:, None]
    model = linear_model.LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    model.set_params(**settings)
    Cs = np.geomspace(3, 300, 20) / n
    pipeline, grid = make_pipeline(StandardScaler(), model), {"logisticregression__C": Cs}
    problem = Penalized("binomial", Cs, "C", standardize=True)
    return Study(pipeline, grid, X, y, "neg_log_loss", penalized=problem)


def scaled_ridge(n, p):
    X, y = genotypes(n, p)
    alphas = np.logspace(6, 1, 20)
    pipeline = make_pipeline(StandardScaler(), linear_model.Ridge())
    problem = Penalized("gaussian", alphas, "ridge", standardize=True)
    return Study(pipeline, {"ridge__alpha": alphas}, X.astype(float), y, penalized=problem)


def by_command(make):
    return replace(make(), by_command=True)


MARKERS = {"small": (500, 1500), "large": (1800, 10_000)}
SHAPES = {
    "logistic_preset": (logistic_preset, MARKERS),
    "poisson_preset": (
        partial(policies, "poisson"),
        {"small": (10_000, 30), "large": (68_000, 68)},
    ),
    "gaussian_preset": (gaussian_preset, MARKERS),
    "scaled_lasso": (scaled_lasso, MARKERS),
    "sparse_lasso": (sparse_lasso, {"small": (17_000, 1150), "large": (170_000, 1150)}),
    "l1_logistic": (l1_logistic, {"small": (72, 7000), "large": (720, 7000)}),
    "l1_free_intercept": (
        partial(l1_logistic, intercept_scaling=100, tol=1e-7, max_iter=10_000),
        {"small": (72, 1000)},
    ),
    "scaled_ridge": (scaled_ridge, MARKERS),
    "multinomial_preset": (multinomial_preset, {"small": (2000, 60)}),
    "gamma_preset": (partial(policies, "gamma"), {"small": (5000, 30)}),
    "tweedie_preset": (partial(policies, "tweedie"), {"small": (10_000, 30)}),
}
PENALIZED = []
for kind, (make, shapes) in SHAPES.items():
    for size, shape in shapes.items():
        rows = {f"{kind}_{size}": partial(make, *shape)}
        if kind in ("logistic_preset", "poisson_preset", "gaussian_preset"):
            rows[f"{kind}_{size}_command"] = partial(by_command, partial(make, *shape))
        STUDIES.update({name: (kind, row) for name, row in rows.items()})
        PENALIZED += rows

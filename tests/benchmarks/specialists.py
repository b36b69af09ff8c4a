"""Packages made for penalized linear models, used as an expert would use them.

Each solves a whole path on each training set, and refits only as far as the winner. The outer
folds are spread over forked processes with one thread each, which cost nothing to start.
"""

import multiprocessing
import shutil
import subprocess
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.preprocessing import StandardScaler
from studies import branches
from threadpoolctl import threadpool_limits

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
_job = {}  # what forked processes inherit


def specialists(study):
    """Those that have the study's model, the likely fastest first."""
    if not (problem := study.penalized):
        return []
    if problem.kind == "ridge":
        return ["RidgeCV"] + ["himalaya"] * bool(find_spec("himalaya"))
    suits = {
        "glmnet": shutil.which("Rscript"),
        # Its multinomial model has a group penalty, and so is another model.
        "adelie": find_spec("adelie") and problem.likelihood in ("gaussian", "binomial", "poisson"),
        # It forms the Hessian of all columns.
        "glum": find_spec("glum")
        and problem.likelihood != "multinomial"
        and study.X.shape[1] <= 2000,
    }
    return [name for name, applies in suits.items() if applies]


def losses(likelihood, y, scores, weights):
    """The mean loss of each column of linear predictors."""
    y = y[:, None]
    if likelihood == "gaussian":
        rows = (y - scores) ** 2
    elif likelihood == "binomial":
        rows = np.logaddexp(0, scores) - y * scores
    else:
        deviance = partial(metrics.mean_tweedie_deviance, power=POWERS[likelihood])
        return np.array(
            [deviance(y[:, 0], mean, sample_weight=weights) for mean in np.exp(scores.T)]
        )
    return weights @ rows / weights.sum()


def lasso_terms(problem, X, y, shares):
    """The penalties on the mean loss, and a factor for each column that stands in for scaling."""
    factors = np.ones(X.shape[1])
    if problem.standardize:
        variances = np.einsum("i,ij,ij->j", shares, X, X) - (shares @ X) ** 2
        factors = np.sqrt(np.where(variances > 1e-12, variances, 1))
    values = np.asarray(problem.values)
    if problem.kind != "share":
        return (1 / (values * len(y)) if problem.kind == "C" else values), factors
    mean = shares @ y
    slopes = shares * (y - mean) * mean ** (1 - POWERS.get(problem.likelihood, 1))
    return values * np.max(abs(slopes @ X) / factors), factors


def adelie_path(likelihood, X, y, shares, penalties, factors):
    import adelie

    glm = getattr(adelie.glm, likelihood)(y, weights=shares)
    X = adelie.matrix.sparse(X.tocsc()) if sparse.issparse(X) else np.asfortranarray(X)
    options = {"early_exit": False, "progress_bar": False}
    state = adelie.grpnet(X, glm, penalty=factors, lmda_path=penalties, **options)
    return state.betas.toarray(), state.intercepts


def glum_path(likelihood, X, y, shares, penalties, factors):
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    model = GeneralizedLinearRegressor(
        family=TweedieDistribution(POWERS[likelihood]) if likelihood in POWERS else likelihood,
        link="log" if likelihood in POWERS else "auto",
        alpha=list(penalties),
        alpha_search=True,
        l1_ratio=1,
        P1=factors,
    ).fit(X.tocsc() if sparse.issparse(X) else X, y, sample_weight=shares)
    return model.coef_path_, model.intercept_path_


def tune_lasso(path, study, train, inner, test):
    problem, X, y = study.penalized, _job["X"], np.asarray(study.y, float)
    weights = np.ones(len(y)) if study.weights is None else study.weights

    def held_out_losses(fitted, held, n_penalties=None):
        data = X[fitted], y[fitted], weights[fitted] / weights[fitted].sum()
        penalties, factors = lasso_terms(problem, *data)
        coefs, intercepts = path(problem.likelihood, *data, penalties[:n_penalties], factors)
        return losses(problem.likelihood, y[held], X[held] @ coefs.T + intercepts, weights[held])

    winner = np.mean([held_out_losses(train[a], train[b]) for a, b in inner], axis=0).argmin()
    return winner, held_out_losses(train, train[:2] if test is None else test, winner + 1)[-1]


def ridge_cv(alphas, inner):
    """By leave-one-out, its fast way, so it alone does not use the inner folds."""
    return linear_model.RidgeCV(alphas), "alpha_"


def himalaya(alphas, inner):
    from himalaya.kernel_ridge import KernelRidgeCV

    return KernelRidgeCV(alphas, cv=inner, fit_intercept=True, warn=False), "best_alphas_"


def tune_ridge(make, study, train, inner, test):
    alphas, scaler = study.penalized.values, StandardScaler(copy=False)
    model, chosen = make(alphas, inner)
    model.fit(scaler.fit_transform(study.X[train]), study.y[train])
    if test is None:
        return None
    winner = abs(np.log(alphas / np.ravel(getattr(model, chosen))[0])).argmin()
    return winner, np.mean((model.predict(scaler.transform(study.X[test])) - study.y[test]) ** 2)


def _branch(branch):
    with threadpool_limits(1):
        return _job["tune"](*branch)


def forked(tune, solver, study):
    X = study.X if sparse.issparse(study.X) else np.asarray(study.X, float)
    _job.update(tune=partial(tune, solver, study), X=X)
    with multiprocessing.get_context("fork").Pool() as pool:
        return pool.map(_branch, list(branches(study)), chunksize=1)[:5]


def glmnet(study):
    """Returns R's own time as well, which leaves out starting R and reading the data."""
    n, problem = len(study.y), study.penalized
    folds = np.zeros((6, n))
    for k, (train, inner, _) in enumerate(branches(study)):
        for j, (_, held_out) in enumerate(inner):
            folds[k, train[held_out]] = j + 1
    arrays = {"y": study.y, "folds": folds, "values": problem.values}
    arrays["weights"] = np.ones(n) if study.weights is None else study.weights
    if sparse.issparse(study.X):
        X = study.X.tocsc()
        arrays |= {"X": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["X"] = np.asarray(study.X).T
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.asarray(values, dtype=float).tofile(Path(folder, name))
        script = Path(__file__).with_name("glmnet.R")
        settings = problem.likelihood, problem.kind, str(problem.standardize)
        output = subprocess.check_output(["Rscript", script, folder, *settings], text=True)
    seconds, *rows = output.splitlines()
    return [(int(row.split()[0]) - 1, float(row.split()[1])) for row in rows], float(seconds)


SPECIALISTS = {
    "glmnet": glmnet,
    "adelie": partial(forked, tune_lasso, adelie_path),
    "glum": partial(forked, tune_lasso, glum_path),
    "RidgeCV": partial(forked, tune_ridge, ridge_cv),
    "himalaya": partial(forked, tune_ridge, himalaya),
}

"""LogisticRegression: the ridge path of `glm`, or with an L1 part the compiled path solver."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.families.glm import GlmSweep, Objective
from dnest.sweeps.inputs import as_classes
from dnest.sweeps.interface import Declined, Setting, Swept
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.plain_fits import PlainFits
from dnest.sweeps.settings import (
    is_class_weight,
    is_count,
    is_fraction,
    is_positive,
    is_seed,
    one_of,
    values_of,
)
from dnest.sweeps.solvers.likelihoods import Likelihood, logistic

_RIDGE_SOLVERS = "lbfgs", "newton-cholesky", "newton-cg"


class LogisticSweep(GlmSweep):
    estimators = ("sklearn.LogisticRegression",)
    varies = ("C",)
    knows = GlmSweep.knows | {
        "C": is_positive,
        "l1_ratio": is_fraction,
        "penalty": one_of("l2", "l1", "elasticnet"),
        "solver": one_of(*_RIDGE_SOLVERS, "liblinear", "saga"),
        "intercept_scaling": is_positive,
        "class_weight": is_class_weight,
        "random_state": is_seed,
        "n_jobs": is_count,
    }

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        ratio, solver = _l1_ratio(estimator), estimator.solver
        takes_all_l1 = ratio == 1 and getattr(estimator, "penalty", None) != "elasticnet"
        solvers = ("saga", "liblinear") if takes_all_l1 else ("saga",) if ratio else _RIDGE_SOLVERS
        if solver in solvers:
            return None
        return f"the sweep does not cover solver={solver!r} with l1_ratio={ratio!r}"

    def objective(
        self, estimator: Any, settings: Sequence[Setting], y: Any, weights: Array
    ) -> Objective:
        classes, codes = as_classes(y)
        if estimator.class_weight is not None:
            by_class = compute_class_weight(
                estimator.class_weight, classes=classes, y=np.asarray(y), sample_weight=weights
            )
            weights = weights * by_class[codes]
        penalties = 1 / (weights.sum() * values_of(settings, "C"))
        return logistic(classes, codes, weights / weights.sum()), penalties

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        if not (ratio := _l1_ratio(estimator)):
            return super().fit(estimator, settings, X, y, weights)
        from dnest.sweeps.solvers.path.logistic import logistic_path  # late: it loads Numba

        given = np.ones(len(y)) if weights is None else weights
        likelihood, penalties = self.objective(estimator, settings, y, given)
        data = self.as_given(estimator, X, likelihood.shares, compiled=True)
        l1, l2 = ratio * data.penalized, (1 - ratio) * data.penalized
        if estimator.solver == "liblinear":
            # Its intercept is the coefficient of one more column, and is penalized like the rest.
            l1[: data.matrix.n_leading] = 1 / estimator.intercept_scaling
            slack = _liblinear_slack(data, likelihood, y, estimator.tol)
        else:
            slack = _saga_slack(data, likelihood, estimator.tol)
        tol = min(estimator.tol / 100, 1e-6)
        found = logistic_path(data, likelihood, penalties, (l1, l2), slack, tol)
        models = data.models(*found, classes=likelihood.classes)
        if estimator.solver == "saga":
            _follow_saga(models, penalties, PlainFits(self, estimator, settings, X, y, weights))
        return models


def _l1_ratio(estimator: Any) -> float:
    return {"l2": 0, "l1": 1}.get(getattr(estimator, "penalty", ""), estimator.l1_ratio)


def _liblinear_slack(data: Standardized, likelihood: Likelihood, y: Any, tol: float) -> Any:
    """It stops once the sum of all violations is `tol` of that at zero, times the rarer share."""
    if len(counts := np.bincount(as_classes(y)[1])) > 2:
        raise Declined("liblinear takes only two classes")
    at_zero = abs(data.matrix.products(likelihood.at(np.zeros((1, len(y)))).slopes))

    def slack(coefs: Array, l1: Array) -> float:
        allowed = tol * counts.min() / len(y) * (at_zero - l1).clip(min=0).sum()
        return 1.5 * allowed / max(1, np.count_nonzero(coefs))

    return slack


def _saga_slack(data: Standardized, likelihood: Likelihood, tol: float) -> Any:
    """It stops once an epoch moves no coefficient by `tol` of the largest.

    An epoch is a step for each row, of a length that the longest row limits.
    """
    n, features = len(data.shares), data.matrix.features
    longest = features.row_squares().max() + 1
    epoch = 2 * n / longest / (n * likelihood.shares.max())
    return lambda coefs, l1: tol * abs(coefs * data.penalized).max() / epoch


def _follow_saga(models: LinearModels, penalties: Array, plain: PlainFits) -> None:
    """Use the estimator's own fit wherever it would stop far from the solution.

    The weakest penalties get it, until it arrives with epochs to spare. So do the strongest: saga
    does not wait for the intercept, and stops at once if no feature has a coefficient.
    """
    assert models.errors is not None
    order, done = np.argsort(penalties, kind="stable").tolist(), set()
    for settings in order, order[::-1]:
        for i in (i for i in settings if i not in done):
            has_features, expected = models.coefs[i].any(), plain.size(models.errors[i])
            moved, epochs = plain.replace(models, i)
            done.add(i)
            arrived = has_features and plain.size(moved) <= expected
            if arrived and epochs <= 0.6 * plain.estimator.max_iter:
                break


SWEEPS = [LogisticSweep()]

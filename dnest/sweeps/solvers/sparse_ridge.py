"""Ridge regression on a sparse X, as scikit-learn solves it: by conjugate gradients."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.interface import Declined
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.solvers.shifted_cg import shifted_cg


def sparse_ridge(estimator: Any, data: Standardized, y: Array, alphas: Array) -> LinearModels:
    """Where the estimator's own iterations stop. Rounding changes them, so each has an error."""
    if estimator.solver != "auto" or estimator.max_iter is not None:
        raise Declined("on a sparse X it covers the default solver and max_iter")
    if y.shape[1] > 1 and not is_classifier(estimator):
        raise Declined("X is sparse and y has several columns")
    X, roots = data.matrix.features, np.sqrt(data.shares)
    means = data.matrix.leading * data.shares @ y
    targets, tols = (y - means.sum(axis=0)).T * roots, estimator.tol * np.array([1, 0.2])

    def forward(coefs: Array) -> Array:
        return X.scores(coefs[None])[0] * roots

    def back(rows: Array) -> Array:
        return X.products(np.atleast_2d(rows * roots))

    def solve(target: Array) -> Array:
        if X.shape[1] <= X.shape[0]:
            return shifted_cg(lambda v: back(forward(v))[0], back(target)[0], alphas, tols)
        duals = shifted_cg(lambda v: forward(back(v)[0]), target, alphas, tols)
        return np.array([back(one) for one in duals])

    stopped, further = np.stack([solve(target) for target in targets], axis=2)
    stopped[np.isnan(further)] = np.nan
    intercepts = np.broadcast_to(means.T, (len(alphas), *means.T.shape))
    errors = np.concatenate([0 * intercepts, further - stopped], axis=2)
    return data.models(np.concatenate([intercepts, stopped], axis=2), errors)

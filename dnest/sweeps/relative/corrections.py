"""Corrections for generalized linear models: levels without events, and totals that are off.

If none of a level's rows has an event, its coefficient runs to minus infinity, and the next event
there is all but impossible. As in Firth's method, such a level is given up to half an event.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.solvers.likelihoods import Likelihood, Point

_MOST_COLUMNS = 500  # beyond which only covariates are searched: markers are held by their penalty
_SCREENED_ROWS = 200


def searched_columns(X: Any, n_unpenalized: int) -> Any:
    if sparse.issparse(X):
        return X[:, :n_unpenalized].toarray()
    return X if X.shape[1] <= _MOST_COLUMNS else X[:, :n_unpenalized]


def pseudo_events(X: Array, y: Array, shares: Array) -> Array:
    """What to add to each row's y, which is 0 where there is no event."""
    added, events = np.zeros(len(y)), np.flatnonzero((y > 0) & (shares > 0))
    if not len(events):
        return added
    for rows in _without_events(X, events):
        expected = len(events) * (shares @ rows)  # if the level made no difference
        added[rows] = np.maximum(added[rows], 0.5 / (1 + expected))
    if share_added := shares @ added:
        # Two events in all, but from 1% to 10% of those that there are.
        added *= min(1, np.clip(2 / len(events), 0.01, 0.1) / share_added)
    return added * (shares @ y)


def _without_events(X: Array, events: Array) -> Iterator[Array]:
    """For each column that has one value in all events, a mask of the rows with another."""
    some = X[events[:: max(1, len(events) // _SCREENED_ROWS)]]
    for j in np.flatnonzero((some == some[0]).all(axis=0)).tolist():
        rows = X[:, j] != some[0, j]
        if rows.any() and not rows[events].any():
            yield rows


def with_pseudo_cases(likelihood: Likelihood, X: Array, codes: Array) -> Likelihood:
    """The logistic likelihood for labels of which a part is moved to classes that a level lacks."""
    shares = likelihood.shares
    labels = (codes == np.arange(codes.max() + 1)[:, None]).astype(float)
    moved = np.array([pseudo_events(X, one, shares) for one in labels])
    if not moved.any():
        return likelihood
    moved -= labels * moved.sum(axis=0)
    logs = np.log((labels + moved) @ shares)
    is_binary = len(labels) == 2
    tilt = (moved * shares)[1:] if is_binary else moved * shares

    def loss(scores: Array) -> Point:  # the labels enter it linearly
        value, slopes, curvature = likelihood.loss(scores)
        return Point(value - np.vdot(tilt, scores), slopes - tilt, curvature)

    intercepts = np.diff(logs) if is_binary else logs - logs.mean()
    return replace(likelihood, loss=loss, intercepts=intercepts)


def rebalanced(models: LinearModels, X: Any, y: Array, shares: Array) -> LinearModels:
    """With each intercept moved so that the predictions add up to the training total."""
    totals = [np.nan if one is None else shares @ one[:, 0] for one in models.predict(X, "predict")]
    return replace(models, intercepts=models.intercepts + np.log((shares @ y) / np.c_[totals]))

"""Fitting one linear model, and the scaler before it, by the sweep's solver.

A scaler's copy of X and an estimator's own checks can take longer than a whole path. Where a sweep
arrives at the very model that `fit` does, the fitted attributes are set from its solution.
"""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from dnest.data.rows import Array
from dnest.errors import warn
from dnest.sweeps.columns.base import scaler_scale
from dnest.sweeps.columns.plain import plain_columns
from dnest.sweeps.inputs import as_matrix, is_worth_repeating
from dnest.sweeps.interface import UNCONVERGED, Declined, Sweep
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.registry import sweep_for
from dnest.sweeps.scaling import ScalingSweep
from dnest.sweeps.settings import unknown_setting


def exact_sweep(model: Any) -> ScalingSweep | None:
    """The sweep that can stand in for this model's `fit`, if there is one."""
    sweep, params = sweep_for(model, Sweep), model.get_params(deep=False)
    if not isinstance(sweep, ScalingSweep) or unknown_setting(sweep, model, params):
        return None
    return sweep.exact(model)


def fit_by_sweep(
    sweep: ScalingSweep, scaler: Any, model: Any, X: Any, y: Any, weights: Array | None
) -> bool:
    """Fit the model, and the scaler if `sweep` has taken one over. False leaves both untouched."""
    try:
        if np.ndim(y) != 1 or not is_worth_repeating(values := as_matrix(X)):
            return False
        found = sweep.fit(model, [model.get_params(deep=False)], values, y, weights)
    except Declined:
        return False
    assert isinstance(found, LinearModels)
    if np.isnan(found.coefs).any():
        return False
    if sweep.scaled:
        _fit_scaler(scaler, X, values)
        found = found.after_scaling(scaler.mean_ * scaler.with_mean, scaler.scale_)
        X = scaler.transform(X.iloc[:1] if hasattr(X, "iloc") else values[:1])
    validate_data(model, X, skip_check_array=True)  # notes the number and names of the columns
    sweep.install(model, found)
    if found.unconverged:
        warn(UNCONVERGED, ConvergenceWarning)
    return True


def _fit_scaler(scaler: Any, X: Any, values: Any) -> None:
    n = values.shape[0]
    validate_data(scaler, X, skip_check_array=True)
    scaler.mean_, scaler.var_ = plain_columns(values).moments(np.full(n, 1 / n))
    scaler.scale_ = scaler_scale(scaler.var_, scaler.mean_, n)
    scaler.n_samples_seen_ = np.float64(n)

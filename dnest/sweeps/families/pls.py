"""PLS regression: components are found one after another, so the largest fit holds the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense, as_targets
from dnest.sweeps.interface import Setting, Sweep, Swept
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import is_count, is_flag, is_positive


class PlsSweep(Sweep):
    estimators = ("sklearn.PLSRegression",)
    varies = ("n_components",)
    takes_sparse = False
    knows = {
        "n_components": is_count,
        "scale": is_flag,
        "copy": is_flag,
        "max_iter": is_count,
        "tol": is_positive,
    }

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        X, y = as_dense(X).astype(float, copy=False), as_targets(y)
        sizes = [setting["n_components"] for setting in settings]
        largest = max(size for size in sizes if size <= min(X.shape))
        model = estimator.set_params(n_components=largest, copy=True).fit(X, y)
        # Components beyond the rank of X are made of rounding error.
        strength = np.linalg.norm(model.x_scores_, axis=0)
        sound = np.minimum.accumulate(strength > 1e-6 * strength[0])
        units = _spread(y, model.scale) / _spread(X, model.scale)[:, None]
        coefs = np.full((len(sizes), X.shape[1], y.shape[1]), np.nan)
        for position, k in enumerate(sizes):
            if k <= sound.sum():
                directions, loadings = model.x_weights_[:, :k], model.x_loadings_[:, :k]
                effects = np.linalg.solve(loadings.T @ directions, model.y_loadings_[:, :k].T)
                coefs[position] = directions @ effects * units
        return LinearModels(coefs, np.tile(y.mean(axis=0), (len(sizes), 1)), X.mean(axis=0))


def _spread(values: Array, scaled: bool) -> Array:
    spread = (
        (values - values.mean(axis=0)).std(axis=0, ddof=1) if scaled else np.ones(values.shape[1])
    )
    return np.where(spread == 0, 1, spread)


SWEEPS = [PlsSweep()]

"""Nearest neighbours: one query at the largest k serves every smaller one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_classes, as_dense, as_targets
from dnest.sweeps.interface import Declined, Setting, Sweep, Swept
from dnest.sweeps.settings import is_count, is_positive, one_of


class NeighboursSweep(Sweep):
    estimators = ("sklearn.KNeighborsClassifier", "sklearn.KNeighborsRegressor")
    varies = ("n_neighbors", "weights")
    takes_sparse = False
    knows = {
        "n_neighbors": is_count,
        "weights": one_of("uniform", "distance"),
        "metric": one_of("minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "l1", "l2"),
        "p": is_positive,
        "algorithm": one_of("auto", "brute", "kd_tree", "ball_tree"),
        "leaf_size": is_count,
        "n_jobs": is_count,
    }

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        X = as_dense(X)
        # From half the rows on, scikit-learn searches another way, which breaks ties otherwise.
        served = [s if s["n_neighbors"] < len(X) // 2 else None for s in settings]
        largest = max(setting["n_neighbors"] for setting in served if setting)
        model = estimator.set_params(n_neighbors=largest).fit(X, y)
        classes, targets = as_classes(y) if is_classifier(model) else (None, as_targets(y))
        return _Neighbours(model, served, largest, targets, _is_whole(X), classes)


def _is_whole(X: Array) -> bool:
    return np.array_equal(X, np.rint(X)) and X.min() > -1e5 and X.max() < 1e5


def _is_searched_by_row(model: Any, exact: bool) -> bool:
    """Whether a row's distances are the same to the last bit whichever rows are asked with it."""
    by_tree = model.algorithm in ("kd_tree", "ball_tree") or (
        model.algorithm == "auto" and model.n_features_in_ <= 15
    )
    by_products = model.effective_metric_ in ("euclidean", "l2", "cosine")
    return model.effective_metric_ != "cosine" and (by_tree or not by_products or exact)


@dataclass
class _Neighbours(Swept):
    model: Any
    settings: Sequence[Setting | None]
    largest: int
    targets: Array
    whole: bool
    classes: Array | None

    def predict(self, X: Any, method: str) -> Iterator[Array | None]:
        if method not in ("predict", "predict_proba"):
            raise Declined(f"the sweep has no {method}")
        X = as_dense(X)
        distances, rows = self.model.kneighbors(X, self.largest + 1)
        targets = self.targets[rows]
        unsure = _unsure(distances, targets)
        with np.errstate(divide="ignore"):
            closeness = np.where(distances[:, :1] == 0, distances == 0, 1 / distances)
        by_row = _is_searched_by_row(self.model, self.whole and _is_whole(X))
        for setting in self.settings:
            if setting is None:
                yield None
                continue
            k = setting["n_neighbors"]
            votes = closeness[:, :k] if setting["weights"] == "distance" else np.ones((len(X), k))
            response, lead = self._tally(targets[:, :k], votes, method)
            tied = unsure[:, k - 1]
            if lead is not None:
                at_stake = (votes * (distances[:, :k] >= distances[:, k - 1 : k] * (1 - 1e-5))).sum(
                    axis=1
                )
                rounding = 1e-6 * votes.sum(axis=1) * (setting["weights"] == "distance")
                tied = (tied & (lead <= 2.001 * at_stake)) | (lead < rounding)
            # Which of equally near rows count is up to the search, so the real one is asked.
            if tied.any():
                ask = getattr(self.model.set_params(**setting), method)
                answers = ask(X[tied]) if by_row else ask(X)[tied]
                response[tied] = answers.reshape(response[tied].shape)
            yield response

    def _tally(self, targets: Array, votes: Array, method: str) -> tuple[Array, Array | None]:
        """The response; and where that is a label, by how much it won its vote."""
        if self.classes is None:
            return np.einsum("ik,ikt->it", votes, targets) / votes.sum(axis=1)[:, None], None
        n, n_classes = len(votes), len(self.classes)
        cells = targets + n_classes * np.arange(n)[:, None]
        totals = np.bincount(cells.ravel(), votes.ravel(), n * n_classes).reshape(n, n_classes)
        if method == "predict_proba":
            return totals / totals.sum(axis=1)[:, None], None
        second, first = np.sort(totals, axis=1)[:, -2:].T
        return self.classes[totals.argmax(axis=1)], first - second


def _unsure(distances: Array, targets: Array) -> Array:
    """Shape (rows, k): whether the k-th neighbour ties with the next, and the choice could matter.

    It cannot if the whole run of equal distances is in view and has one target.
    """
    tied = np.diff(distances, axis=1) <= 1e-7 * distances[:, 1:]
    differs = (targets[:, 1:] != targets[:, :-1]).reshape(*tied.shape, -1).any(axis=2)
    differs[:, -1] = True
    runs = np.cumsum(~tied | (np.arange(tied.shape[1]) == 0), axis=None).reshape(tied.shape)
    return tied & (np.bincount(runs.ravel(), (tied & differs).ravel())[runs] > 0)


SWEEPS = [NeighboursSweep()]

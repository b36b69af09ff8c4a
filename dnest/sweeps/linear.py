"""Predictions of many linear models at once."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense
from dnest.sweeps.interface import Declined, Swept

_BLOCK_CELLS = 2**22


@dataclass
class LinearModels(Swept):
    """Each setting scores `(X - origin) @ coefs + intercepts`; one that holds NaN is declined.

    `coefs` has the shape (settings, features, targets). With `classes`, the targets are the
    classes, or for two classes the second.
    """

    coefs: Array
    intercepts: Array
    origin: Array | None = None
    classes: Array | None = None
    inverse_link: Callable[[Array], Array] | None = None
    unconverged: Collection[int] = ()

    def predict(self, X: Any, method: str) -> Iterator[Array | None]:
        if not (sparse.issparse(X) and self.origin is None):
            X = np.subtract(as_dense(X), 0 if self.origin is None else self.origin, dtype=float)
        n_rows, (n_settings, n_features, n_targets) = X.shape[0], self.coefs.shape
        declined = np.isnan(self.coefs.sum(axis=(1, 2)))
        step = max(1, _BLOCK_CELLS // (n_rows * n_targets))
        for start in range(0, n_settings, step):
            block = slice(start, start + step)
            scores = self.coefs[block].transpose(0, 2, 1).reshape(-1, n_features) @ X.T
            scores = scores.reshape(-1, n_targets, n_rows)
            scores += self.intercepts[block, :, None]
            responses = self._respond(scores.transpose(0, 2, 1), method)
            for response, unusable in zip(responses, declined[block], strict=True):
                yield None if unusable else response

    def _respond(self, scores: Array, method: str) -> Array:
        if self.classes is None:
            return scores if self.inverse_link is None else self.inverse_link(scores)
        binary = scores.shape[2] == 1
        if method == "predict":
            return self.classes[
                (scores[..., 0] > 0).astype(int) if binary else scores.argmax(axis=2)
            ]
        if method == "decision_function":
            return scores[..., 0] if binary else scores
        if method != "predict_proba":
            raise Declined(f"the sweep has no {method}")
        if not binary:
            return softmax(scores, axis=2)
        chances = expit(scores)
        return np.concatenate([1 - chances, chances], axis=2)

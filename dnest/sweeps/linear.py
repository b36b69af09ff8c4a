"""Predictions of many linear models at once."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_matrix
from dnest.sweeps.interface import Declined, Swept

_BLOCK_CELLS = 2**22
# The errors are typical ones, not the largest. Labels and ranks jump, so those get more room.
_SAFETY, _SAFETY_OF_DECISIONS = 1.5, 4


@dataclass
class LinearModels(Swept):
    """Each setting scores `(X - origin) @ coefs + intercepts`; one that holds NaN is declined.

    `coefs` has the shape (settings, features, targets). With `classes`, the targets are the
    classes, or for two classes the second. `errors` and `intercept_errors` are, for each setting,
    a typical difference between these coefficients and those of a plain fit.
    """

    coefs: Array
    intercepts: Array
    origin: Array | None = None
    classes: Array | None = None
    inverse_link: Callable[[Array], Array] | None = None
    unconverged: Collection[int] = ()
    errors: Array | None = None
    intercept_errors: Array | None = None
    side: int = 0  # 1 or -1 moves each model by its errors
    attributes: Sequence[Mapping[str, Any]] = ()  # what else each setting's plain fit would set

    def first(self) -> tuple[Array, Array]:
        """The first model's coefficients, of shape (targets, features), and intercepts for X."""
        coefs = self.coefs[0].T.copy()
        return coefs, self.intercepts[0] - (0 if self.origin is None else coefs @ self.origin)

    def after_scaling(self, centre: Array, scale: Array) -> "LinearModels":
        """The same models, for `(X - centre) / scale`."""
        shift = centre if self.origin is None else centre - self.origin
        coefs, intercepts = self.coefs * scale[:, None], self.intercepts + shift @ self.coefs
        return replace(self, coefs=coefs, intercepts=intercepts, origin=None)

    def nearby(self) -> Sequence[Swept]:
        return () if self.errors is None else [replace(self, side=side) for side in (1, -1)]

    def predict(self, X: Any, method: str) -> Iterator[Array | None]:
        X, used = self._used_columns(as_matrix(X))
        n_settings, _, n_targets = self.coefs.shape
        declined = np.isnan(self.coefs.sum(axis=(1, 2)))
        step = max(1, _BLOCK_CELLS // (X.shape[0] * n_targets))
        for start in range(0, n_settings, step):
            block = slice(start, start + step)
            scores = _products(self.coefs[block][:, used], X)
            scores += self.intercepts[block, :, None]
            if self.side and self.errors is not None:
                errors = _products(self.errors[block][:, used], X)
                if self.intercept_errors is not None:
                    errors += self.intercept_errors[block, :, None]
                decides = self.classes is not None and method != "predict_proba"
                scores += self.side * _shifts(errors, scores, decides)
            responses = self._respond(scores.transpose(0, 2, 1), method)
            for response, unusable in zip(responses, declined[block], strict=True):
                yield None if unusable else response

    def _used_columns(self, X: Any) -> tuple[Any, Any]:
        """`X - origin`, and which columns it has: the lasso leaves most of a wide X unused."""
        if X.shape[1] != self.coefs.shape[1]:
            raise Declined("the rows have other columns than the training rows")
        origin = np.zeros(X.shape[1]) if self.origin is None else self.origin
        if sparse.issparse(X) and not origin.any():
            return X, slice(None)
        in_use = self.coefs.any(axis=(0, 2))
        if self.side and self.errors is not None:
            in_use |= self.errors.any(axis=(0, 2))
        used = slice(None) if in_use.mean() > 0.5 else np.flatnonzero(in_use)
        X = X[:, used].toarray() if sparse.issparse(X) else X[:, used]
        return (X - origin[used] if origin.any() else X.astype(float, copy=False)), used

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


def _products(coefs: Array, X: Any) -> Array:
    """Shape (settings, targets, rows)."""
    products = coefs.transpose(0, 2, 1).reshape(len(coefs) * coefs.shape[2], X.shape[1]) @ X.T
    return products.reshape(len(coefs), coefs.shape[2], X.shape[0])


def _shifts(errors: Array, scores: Array, decides: bool) -> Array:
    """How far to move each linear score. All have the shape (settings, targets, rows).

    The errors are a guess at the real ones, so each row also moves up or down by their typical
    size. That discounts their part which merely rescales the scores.
    """

    def mean(first: Array, second: Array) -> Array:
        return np.einsum("str,str->s", first, second) / first[0].size

    rescaling = mean(errors, scores) ** 2 / (mean(scores, scores) + np.finfo(float).tiny)
    squares = np.maximum(mean(errors, errors) - rescaling, rescaling / (4 if decides else 100))
    size, signs = np.sqrt(squares)[:, None, None], fixed_signs(errors.shape[1:])
    if decides:  # every row near a decision must cross it on one side or the other
        return _SAFETY_OF_DECISIONS * np.maximum(abs(errors), size) * signs
    return _SAFETY * (errors + size * signs)


@lru_cache(maxsize=32)
def fixed_signs(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], shape)

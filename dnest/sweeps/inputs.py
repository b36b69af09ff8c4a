"""Inputs as sweeps need them, declining whatever a plain fit might treat otherwise."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dnest.data.features import features_of
from dnest.data.rows import Array
from dnest.sweeps.interface import Declined

_LEAST_CELLS = 200_000


def as_dense(X: Any) -> Array:
    """A finite matrix of numbers, in its own dtype and if possible without a copy."""
    if features_of(X).is_sparse:
        raise Declined("X is sparse")
    if isinstance(X, pd.DataFrame):
        X = frame_values(X)
    X = X if isinstance(X, list) or type(X) in (np.ndarray, np.memmap) else None
    X = np.asarray(X)
    if X.ndim != 2 or X.dtype.kind not in "fiub" or X.size == 0:
        raise Declined("X is not a plain matrix of numbers")
    if X.dtype.kind == "f" and not np.isfinite(X.sum()):
        raise Declined("X has missing or infinite values")
    return X


def as_matrix(X: Any) -> Any:
    """As `as_dense`, but a sparse matrix stays one."""
    if not sparse.issparse(X):
        return as_dense(X)
    X = X if X.format in ("csr", "csc") else X.tocsr()
    if X.ndim != 2 or X.dtype.kind not in "fiub" or 0 in X.shape or not np.isfinite(X.data.sum()):
        raise Declined("X is not a matrix of finite numbers")
    return X


def frame_values(X: pd.DataFrame) -> Array | None:
    """The array that scikit-learn would read a frame of plain numbers as; None for other frames."""
    dtypes = set(X.dtypes.to_numpy())
    if not dtypes or not all(isinstance(d, np.dtype) and d.kind in "fiub" for d in dtypes):
        return None
    if X.columns.inferred_type not in ("string", "integer") or not X.columns.is_unique:
        return None
    return X.to_numpy(dtype=np.result_type(*dtypes))


def float_type(X: Array) -> type[np.floating[Any]]:
    """The precision that most of scikit-learn works in for this X."""
    return np.float32 if X.dtype == np.float32 else np.float64


def is_worth_repeating(X: Any) -> bool:
    """Whether a sweep should stand in for a plain fit on this matrix.

    On a small one that fit takes no time, and in float32 its answer depends on its own rounding.
    """
    return X.shape[0] * X.shape[1] >= _LEAST_CELLS and float_type(X) is np.float64


def as_targets(y: Any) -> Array:
    """Shape (rows, targets)."""
    y = np.asarray(y)
    if y.dtype.kind not in "fiub" or y.ndim > 2:
        raise Declined("y is not numeric")
    return y.astype(float).reshape(len(y), -1)


def as_classes(y: Any) -> tuple[Array, Array]:
    """The sorted labels, and each row's position among them."""
    y = np.asarray(y)
    if y.ndim != 1:
        raise Declined("y has several columns")
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise Declined("y has a single class")
    return classes, codes


def weight_keyword(weights: Array | None) -> dict[str, Array]:
    return {} if weights is None else {"sample_weight": weights}

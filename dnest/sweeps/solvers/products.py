"""Inner products between rows, at twice the speed where single precision is exact."""

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.inputs import float_type

_EXACT_INTEGERS = 2**24


def compact(X: Array) -> Array:
    """X in float32 if that changes no inner product, as with genotypes; else as it is read."""
    if X.dtype != np.float32 and _is_whole(X[:2]):
        largest = max(abs(float(X.min())), abs(float(X.max())))
        if largest**2 * X.shape[1] <= _EXACT_INTEGERS and _is_whole(X):
            return X.astype(np.float32)
    return X.astype(float_type(X), copy=False)


def _is_whole(X: Array) -> bool:
    return X.dtype.kind != "f" or bool((np.rint(X) == X).all())

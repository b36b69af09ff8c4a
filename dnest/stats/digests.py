"""Short digests of what two runs must share to be compared. They go by values, not by types."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dnest.data.dataset import n_rows, take
from dnest.data.rows import Array
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.target import Truth

_MOST_CELLS = 2**19
_FEWEST_ROWS = 8


def digest_of_features(X: Any, spell: Callable[[Any], str] = str) -> str | None:
    """Of all of a small X, and of evenly spaced rows of a large one. None if X cannot be read.

    `spell` turns a cell that is no number into text. Saved runs hold the digest by `str`.
    """
    n, shape = n_rows(X), getattr(X, "shape", ())
    cells = X.nnz if sparse.issparse(X) else np.prod(shape, dtype=float) if shape else 100 * n
    step = max(1, min(int(cells // _MOST_CELLS), n // _FEWEST_ROWS))
    try:
        sample = X if step == 1 else take(X, np.arange(0, n, step))
        return _digest(np.array([n]), *_canonical(sample, spell))
    except (TypeError, ValueError):
        return None


def digests_of_rows(design: Design, truth: Truth) -> dict[str, str | None]:
    n, groups = design.separation.n_rows, design.separation.groups
    sides = (np.packbits(rows.mask(n)) for s in design.outer for rows in (s.train, s.test))
    return {
        "y": None if truth.y is None else _digest(*_canonical(truth.y, str)),
        "sample_weight": _digest(truth.weights) if (truth.weights != 1).any() else None,
        "groups": None if groups is None else _digest(groups.astype(np.int64)),
        "outer folds": _digest(np.array([split.repeat for split in design.outer]), *sides),
    }


def _canonical(values: Any, spell: Callable[[Any], str]) -> list[Array]:
    if sparse.issparse(values):
        rows = sparse.csr_array(values).sorted_indices()
        return [part.astype(float) for part in (rows.data, rows.indices, rows.indptr)]
    if isinstance(values, pd.DataFrame):
        numeric = np.array([dtype.kind in "fiub" for dtype in values.dtypes.to_numpy()])
        numbers = values if numeric.all() else values.iloc[:, numeric]
        others = (values.iloc[:, at] for at in np.flatnonzero(~numeric))
        parts = _canonical(numbers.to_numpy(float, na_value=np.nan), spell)
        return parts + [part for column in others for part in _coded(column, spell)]
    if isinstance(values, list | tuple) and isinstance(values[0], str):
        values = np.array(values, dtype=object)  # not padded to the longest text
    try:
        values = np.asarray(values)
    except ValueError:  # rows of different lengths
        return [part for row in values for part in _canonical(np.asarray(row), spell)]
    if values.dtype.names:
        return [part for name in values.dtype.names for part in _canonical(values[name], spell)]
    return [values.astype(float)] if values.dtype.kind in "fiub" else _coded(values.ravel(), spell)


def _coded(values: Any, spell: Callable[[Any], str]) -> list[Array]:
    try:
        codes, levels = pd.factorize(values)
    except TypeError:  # cells that cannot be hashed, such as dicts
        codes, levels = np.arange(len(values)), values
    text = "\0".join(map(spell, levels.tolist())).encode(errors="backslashreplace")
    return [codes.astype(np.int64), np.frombuffer(text, np.uint8)]


def _digest(*parts: Array) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part.shape).encode())
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()[:16]

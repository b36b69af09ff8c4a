"""Short digests of what two runs must share to be compared. They go by values, not by types."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from dnest.data.dataset import n_rows
from dnest.data.features import features_of
from dnest.data.rows import Array
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.target import Truth

_MOST_CELLS = 2**19
_FEWEST_ROWS = 8
_CELLS_PER_ENTRY = 100  # a guess for a list, whose entries may be rows or documents


def digest_of_features(X: Any, spell: Callable[[Any], str] = str) -> str | None:
    """Of all of a small X, and of evenly spaced rows of a large one. None if X cannot be read.

    `spell` turns a cell that is no number into text. Saved runs hold the digest by `str`.
    """
    features, n = features_of(X), n_rows(X)
    cells = features.n_cells if hasattr(X, "shape") else _CELLS_PER_ENTRY * n
    step = max(1, min(int(cells // _MOST_CELLS), n // _FEWEST_ROWS))
    try:
        sample = X if step == 1 else features.take(np.arange(0, n, step))
        return _digest(np.array([n]), *features_of(sample).to_digest(spell))
    except (TypeError, ValueError):
        return None


def digests_of_rows(design: Design, truth: Truth) -> dict[str, str | None]:
    n, groups = design.separation.n_rows, design.separation.groups
    sides = (np.packbits(rows.mask(n)) for s in design.outer for rows in (s.train, s.test))
    return {
        "y": None if truth.y is None else _digest(*features_of(truth.y).to_digest(str)),
        "sample_weight": _digest(truth.weights) if (truth.weights != 1).any() else None,
        "groups": None if groups is None else _digest(groups.astype(np.int64)),
        "outer folds": _digest(np.array([split.repeat for split in design.outer]), *sides),
    }


def _digest(*parts: Array) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part.shape).encode())
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()[:16]

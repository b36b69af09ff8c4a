"""Which rows each split trains and tests on, in few enough bins to draw."""

import numpy as np
import pandas as pd

from dnest.data.rows import Array, Rows
from dnest.procedure.splits.design import Design

MOST_BINS = 300
MOST_SPLITS = 200  # of each loop; leave-one-out has thousands


def lay_out_folds(design: Design, class_codes: Array | None) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the keys that its rows are sorted by."""
    separation, n = design.separation, design.separation.n_rows
    keys = {"time": separation.times, "group": separation.groups, "class": class_codes}
    by, key = next(((k, v) for k, v in keys.items() if v is not None), ("position", None))
    n_bins = min(n, MOST_BINS)
    edges = np.arange(n_bins + 1) * n // n_bins
    order: Array | slice = slice(None)
    if key is not None:
        order = _sorted(key)
    sorted_by = [by]
    if design.partitions and by != "time" and len(design.outer) < n:
        # Shuffled folds would look like noise. Sorted by fold, each is one block, or one a class.
        folds = np.zeros(n, int)
        for split in design.outer[: len(design.outer) // design.repeats]:
            folds[split.test.positions] = split.fold
        if by == "class" and key is not None:
            order, sorted_by = _sorted(key * len(design.outer) + folds), [by, "outer fold"]
        else:
            order, sorted_by = _sorted(folds), ["outer fold"]

    def shares_of(rows: Rows) -> Array:
        return np.add.reduceat(rows.mask(n)[order], edges[:-1], dtype=np.int32) / np.diff(edges)

    first, outer = design.outer[0], design.outer[:MOST_SPLITS]
    inner = design.branches[0].inner[:MOST_SPLITS]
    places = [(split.repeat, split.fold, -1) for split in outer]
    places += [(first.repeat, first.fold, j) for j in range(len(inner))]
    repeat, fold, inner_fold = np.repeat(places, n_bins, axis=0).T
    columns = {
        "repeat": repeat,
        "fold": fold,
        "inner_fold": pd.arrays.IntegerArray(inner_fold.copy(), inner_fold < 0),
        "bin": np.tile(np.arange(n_bins), len(places)),
        "train": np.concatenate([shares_of(split.train) for split in (*outer, *inner)]),
        "test": np.concatenate([shares_of(split.test) for split in (*outer, *inner)]),
    }
    return pd.DataFrame(columns), sorted_by


def _sorted(key: Array) -> Array:
    """The smallest integer type lets NumPy use its radix sort."""
    return np.argsort(key.astype(np.min_scalar_type(int(key.max()))), kind="stable")

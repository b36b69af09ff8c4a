"""Which rows each split trains and tests on, in few enough bins to draw."""

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.procedure.design import Design

MOST_BINS = 300
MOST_SPLITS = 200  # of each loop; leave-one-out has thousands


def lay_out_folds(design: Design, class_codes: Array | None) -> tuple[pd.DataFrame, str]:
    """The table, and in words the order of the rows."""
    separation, n = design.separation, design.separation.n_rows
    keys = {"time": separation.times, "group": separation.groups, "class": class_codes}
    by, key = next(((k, v) for k, v in keys.items() if v is not None), ("position", None))
    n_bins = min(n, MOST_BINS)
    bins = (np.arange(n) * n_bins // n).astype(np.int16)
    if key is not None:
        # Small integers are sorted in linear time.
        bins[np.argsort(key.astype(np.min_scalar_type(int(key.max()))), kind="stable")] = (
            bins.copy()
        )
    sizes = np.bincount(bins)
    first, outer = design.outer[0], design.outer[:MOST_SPLITS]
    inner = design.branches[0].inner[:MOST_SPLITS]
    places = [(split.repeat, split.fold, -1) for split in outer]
    places += [(first.repeat, first.fold, j) for j in range(len(inner))]
    repeat, fold, inner_fold = np.repeat(places, n_bins, axis=0).T
    shares = {
        side: np.concatenate(
            [
                np.bincount(bins[getattr(split, side).mask(n)], minlength=n_bins) / sizes
                for split in (*outer, *inner)
            ]
        )
        for side in ("train", "test")
    }
    columns = {
        "repeat": repeat,
        "fold": fold,
        "inner_fold": pd.arrays.IntegerArray(inner_fold.copy(), inner_fold < 0),
        "bin": np.tile(np.arange(n_bins), len(places)),
    }
    return pd.DataFrame(columns | shares), f"by {by}"

"""From the argument `by` to numbered subgroups of the rows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import Arg, InputError

MOST_SUBGROUPS = 1_000


def subgroups(
    by: Any, n_rows: int, predictions: pd.DataFrame, taken: Collection[str]
) -> tuple[Array, pd.DataFrame]:
    """Each row's subgroup, and the sorted subgroups' values under names that are not `taken`."""
    frame = _as_frame(by)
    if len(frame) != n_rows or not frame.shape[1]:
        raise InputError(
            Arg("by"),
            f" has shape {frame.shape}, but the run had {n_rows:,} rows. Give one value for each "
            "row of the data, in the data's order.",
        )
    _check_order(frame.index, predictions)
    names = [f"by_{name}" if name in taken else name for name in frame.columns]
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    codes = np.zeros(n_rows, dtype=np.int64)
    for _, column in frame.items():
        own, count = _ranks(column)
        _, first, codes = np.unique(codes * count + own, return_index=True, return_inverse=True)
    if len(first) > MOST_SUBGROUPS:
        raise InputError(
            Arg("by"),
            f" makes {len(first):,} subgroups, over the limit of {MOST_SUBGROUPS:,}. Cut "
            "continuous values into bands first, as pandas.qcut does.",
        )
    return codes, frame.take(first)


def _as_frame(by: Any) -> pd.DataFrame:
    if isinstance(by, pd.DataFrame):
        return by
    try:
        if isinstance(by, Mapping) or np.ndim(by) == 2:
            return pd.DataFrame(by)
        if np.ndim(by) == 1:
            name = getattr(by, "name", None)
            return pd.Series(by).to_frame("subgroup" if name is None else name)
    except ValueError:
        pass
    raise InputError(
        "by must hold one value for each row of the data, as an array, a Series or a frame; "
        f"received {by!r:.60}. A result keeps no X, so pass the column itself: by=X['name']."
    )


def _check_order(index: pd.Index, predictions: pd.DataFrame) -> None:
    """Values are matched by position, so X's row labels in another order are refused."""
    if index.equals(pd.RangeIndex(len(index))):
        return
    ids, rows = pd.Index(predictions["id"]), predictions["row"].to_numpy()
    index = index.to_flat_index()
    unlabelled = ids.equals(pd.Index(rows))  # as for an array, which has no labels to go by
    if not unlabelled and ids.isin(index).all() and not index[rows].equals(ids):
        raise InputError(
            "by has the row labels of X in another order, and values are matched by position. "
            "Reorder it with by.loc[X.index]."
        )


def _ranks(column: pd.Series) -> tuple[Array, int]:
    """Missing values make a subgroup of their own, which comes last."""
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError:  # values that cannot be sorted or hashed
        codes, levels = pd.factorize(column.map(repr, na_action="ignore"), sort=True)
    return np.where(codes < 0, len(levels), codes), len(levels) + 1

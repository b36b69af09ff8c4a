"""Refusing new rows in which a column is empty, or far from what training saw.

The rules look for broken data, such as other units, and not for another population. They go by a
column's bulk, so a few outliers pass. docs/final-model.md states them.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.features import feature_names, features_of
from dnest.data.profile import as_table, label_text, profile_of
from dnest.errors import Arg, InputError, some, suggest

_FEWEST_ROWS = 3  # to call a column empty, or its labels new
_BULK = 5  # values, from which their median is more than an outlier
_CHANCE = 1e-3  # of a false alarm among all columns
_MOST_NAMED = 8


def check_columns(training: pd.DataFrame, X: Any, accepted: Collection[str] | str) -> None:
    """`training` is the profile of the training rows. If it is empty, nothing is checked."""
    if training.empty or not features_of(X).is_dense_table:
        return
    accepted = {accepted} if isinstance(accepted, str) else set(map(str, accepted))
    for name in sorted(accepted.difference(training.feature.tolist())):
        raise InputError(
            Arg("accept_columns"),
            f" names {name!r}, which is no feature of the model. {suggest(name, training.feature)}",
        )
    table = _in_training_order(X, training.feature.tolist())
    if table is None:
        return
    found = dict(sorted(_faults(training, profile_of(table), table)))
    faults = {training.feature[at]: fault for at, fault in found.items()}
    if names := [name for name in faults if name not in accepted]:
        shown = " ".join(f"{name!r} {faults[name]}." for name in names[:_MOST_NAMED])
        rest = len(names) - _MOST_NAMED
        advised = names if rest <= 0 else ["*"]
        raise InputError(
            f"The new rows are unlike the training rows. {shown}",
            f" Likewise {rest:,} more columns." if rest > 0 else "",
            " Correct the data; or, if it is right, give ",
            Arg("accept_columns", f"accept_columns={names if rest <= 0 else 'X.columns'}", advised),
        )


def _in_training_order(X: Any, names: list[str]) -> pd.DataFrame | None:
    """By name where both tables have names, and else by position. None if neither fits."""
    table = as_table(X)
    given = pd.Index(feature_names(features_of(X).names, table.shape[1]))
    if given.is_unique and ((at := given.get_indexer(pd.Index(names))) >= 0).all():
        return table if given.tolist() == names else table.iloc[:, at]
    if features_of(X).names is None or names == feature_names(None, len(names)):
        return table if len(given) == len(names) else None
    return table if given.tolist() == names else None


def _faults(old: pd.DataFrame, new: pd.DataFrame, table: pd.DataFrame) -> Iterator[tuple[int, str]]:
    """The position of each faulty column, and its fault in words."""
    for at in old.index[_is_empty(old, new)]:
        if table.iloc[:, at].isna().all():  # the profile may be of a sample
            yield at, f"is empty, but had a value in {old.known[at] / old.rows[at]:.0%} of the rows"
    for at in old.index[_is_far(old, new)]:
        now, then = (f"{one['min'][at]:.4g} to {one['max'][at]:.4g}" for one in (new, old))
        yield at, f"runs from {now}, but ran from {then}"
    for at in old.index[old.labels.notna() & (new.known >= _FEWEST_ROWS)]:
        labels = list(map(label_text, table.iloc[:, at].dropna().unique()))
        chance = (1 - old.labelled[at] / old.known[at]) ** new.known[at]
        seen = json.loads(old.labels[at])
        if set(seen).isdisjoint(labels) and chance * len(old) < _CHANCE:
            yield at, f"has only new labels ({some(labels, 3)}), and had {some(seen, 3)}"


def _is_empty(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    gaps = 1 - old.known / old.rows
    usually_known = gaps < 0.5
    empty = usually_known & (new.known == 0)
    if empty.sum() >= max(_FEWEST_ROWS, 0.75 * usually_known.sum()):
        return empty  # most of the table is missing, however few its rows
    return empty & (new.rows >= _FEWEST_ROWS) & (gaps**new.rows * len(old) < _CHANCE)


def _is_far(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    # Whole numbers may go two further: a rare genotype, one more child, the next period.
    step = 2 * old.whole
    floor = old.smallest.where((old.nonzero == old.known) & (old["min"] * old["max"] > 0), 0)
    comparable = (old["max"] > old["min"]) & new["max"].notna()
    # Half of a few values may lie beyond the training range by chance, in one of many columns.
    chance = (2 / old.known) ** (new.nonzero / 2)
    in_bulk = comparable & (new.nonzero >= _BULK) & (chance * len(old) < _CHANCE)
    ratio, spread = new.typical / old.typical, new.sd / old.sd

    # Other units change the spread as well, which an older cohort or a later period does not.
    larger = (new.typical > old.large + np.maximum(old.large - floor, step)) | (
        (new.typical > old.largest + step) & (spread >= 1.7)
    )
    smaller = (new.typical < floor - step) & ((ratio <= 0.2) | (spread <= 1 / 1.7))
    # Shares in place of percentages lie within the range, but crowd at its low end.
    crowded = (new.large < old.small) & (new.smallest < old.smallest / 2) & (ratio <= 0.1)
    crowded &= 0.1**new.nonzero * len(old) < _CHANCE
    far = in_bulk & ((larger & (ratio >= 2)) | (smaller & (ratio <= 0.5)) | crowded)

    # No overlap at all. A tenth more than before is allowed, for years and dates as numbers.
    gap = np.maximum(new["min"] - old["max"], old["min"] - new["max"])
    ranges = gap / np.maximum(old["max"] - old["min"], step)
    shifted = comparable & (gap > 0.1 * old.largest)
    opposite = (floor > 0) & (new["mean"] * old["mean"] < 0) & (ranges > 1)
    far |= shifted & (new.known >= _BULK) & ((ranges > 5) | opposite)

    # Without a bulk to go by, every value must be absurd. Among thousands of columns, some are.
    tiny = (old.largest < 20 * floor) & (floor > step) & (new.largest < floor / 5)
    absurd = (shifted & (ranges > 8)) | (comparable & tiny)
    return far | (absurd & ((new.known >= _BULK) | (absurd.sum() >= len(old) / 100)))

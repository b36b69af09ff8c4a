"""Columns that no model should learn from. None of this looks at the target."""

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import numeric_blocks, of_kind, text_columns
from dnest.cli.columns.names import names_a_split, names_a_subject, names_an_id

MANY_VALUES = 20
_MOST_CATEGORIES = 1_000


def find_unusable(frame: pd.DataFrame) -> dict[str, str]:
    """Each such column, with the reason."""
    reasons = dict.fromkeys(of_kind(frame, "mM"), "dates")
    for name in text_columns(frame):
        if reason := _fault_of_text(frame[name]):
            reasons[name] = reason
    for names, values in numeric_blocks(frame):
        low, high = np.fmin.reduce(values).astype(float), np.fmax.reduce(values).astype(float)
        reasons |= dict.fromkeys(names[low == high], "constant")
        reasons |= dict.fromkeys(names[np.isnan(low)], "empty")
        for name in names[np.isin(low, (0, 1)) & (high - low == len(frame) - 1)]:
            if len(frame) >= MANY_VALUES and _is_whole(frame[name]) and frame[name].is_unique:
                reasons[name] = "row numbers"
    for name in frame.columns.tolist():
        if name not in reasons and names_a_split(name) and frame[name].nunique() <= MANY_VALUES:
            reasons[name] = "an earlier split of the rows"
        elif name not in reasons and names_an_id(name) and is_identifier(frame[name]):
            reasons[name] = "identifiers"
    return reasons


def is_identifier(column: pd.Series) -> bool:
    name = str(column.name)
    if not names_an_id(name) or column.dtype.kind in "mM" or not _is_whole(column):
        return False
    # With few values, `site_id` is an ordinary category.
    return bool(column.nunique() >= (3 if names_a_subject(name) else min(MANY_VALUES, len(column))))


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def _fault_of_text(column: pd.Series) -> str | None:
    n_values, n_present = column.nunique(), column.count()
    if n_values == 0:
        return "empty"
    if n_values == 1:  # one label beside blanks is a yes-or-no feature
        return "constant" if n_present == len(column) else None
    if n_values == len(column):
        return "identifiers"
    if n_values >= MANY_VALUES and n_values > n_present / 2:
        return "free text or identifiers"
    return f"over {_MOST_CATEGORIES:,} categories" if n_values > _MOST_CATEGORIES else None

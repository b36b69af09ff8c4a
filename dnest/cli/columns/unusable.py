"""Columns that no model should learn from. None of this looks at the target."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import is_whole, numeric_blocks, of_kind, text_columns
from dnest.cli.columns.identifiers.recognition import MANY_VALUES, Identifier
from dnest.cli.columns.names import names_a_split

_MOST_CATEGORIES = 1_000


def find_unusable(frame: pd.DataFrame, identifiers: Mapping[str, Identifier]) -> dict[str, str]:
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
            if len(frame) >= MANY_VALUES and is_whole(frame[name]) and frame[name].is_unique:
                reasons[name] = "row numbers"
    for name in frame.columns.tolist():
        if name not in reasons and names_a_split(name) and frame[name].nunique() <= MANY_VALUES:
            reasons[name] = "an earlier split of the rows"
    for name, one in identifiers.items():
        if one.kind != "possible":
            reasons.setdefault(name, "batch labels" if one.kind == "batch" else "identifiers")
    return reasons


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

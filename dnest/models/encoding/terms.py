"""The terms of a linear model: how each number that it multiplies is made from a column."""

from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array

PADDING = -1  # the position of a term that is always zero
MISSING, LOG = "missing", "log"
_DEFAULTS = {
    "transform": "",  # LOG, MISSING for an indicator of gaps, "seconds" or a wave of a date
    "is_level": False,
    "level": None,  # which is missing for the level that stands for gaps
    "shift": np.nan,  # added before the logarithm
    "lower": np.nan,
    "upper": np.nan,
    "if_missing": np.nan,
}


def terms_of(positions: Any, **facts: Any) -> pd.DataFrame:
    """A row for each of these columns of the table. Numbers are in the column's own units."""
    table = pd.DataFrame({"position": np.asarray(positions, int)} | _DEFAULTS | facts)
    return table.astype({"transform": object, "level": object})


def levels_of(position: int, levels: Any) -> pd.DataFrame:
    levels = pd.Series(list(levels), dtype=object)
    return terms_of(np.full(len(levels), position), is_level=True, level=levels)


def suffixes(terms: pd.DataFrame) -> Array:
    """What follows the column's name in each term's. Nothing, for a term that rises with it."""
    found = np.full(len(terms), "", object)
    for i in np.flatnonzero(terms.is_level):
        level = terms.level.iat[i]
        found[i] = f"={MISSING if pd.isna(level) else level}"
    derived = ~(terms.is_level | terms["transform"].isin(["", LOG, "seconds"])).to_numpy()
    found[derived] = ":" + terms["transform"].to_numpy()[derived]
    return found

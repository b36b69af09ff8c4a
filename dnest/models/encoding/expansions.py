"""Columns that become several numbers: dates and categories."""

import numpy as np
import pandas as pd

from dnest.data.rows import Array

_DAY = 86_400
CYCLES = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}  # in seconds
WAVES = [f"{cycle}_{wave}" for cycle in CYCLES for wave in ("sin", "cos")]


def time_features(column: pd.Series, kind: str) -> Array:
    """Seconds, for a date since 1970 and followed by its `WAVES`. `kind` is that of the dtype."""
    if kind == "m":
        return _seconds(pd.to_timedelta(column))[:, None]
    local = pd.DatetimeIndex(column).tz_localize(None)
    seconds = _seconds(pd.Series(local - pd.Timestamp(0).as_unit("s")))
    angles = (2 * np.pi * (seconds % period) / period for period in CYCLES.values())
    # Rounded, or the sine of noon and midnight would be noise that scaling blows up.
    waves = (wave(angle).round(9) for angle in angles for wave in (np.sin, np.cos))
    return np.column_stack([seconds, *waves])


def _seconds(spans: pd.Series) -> Array:
    return spans.dt.total_seconds().to_numpy(float, na_value=np.nan)


def _factorized(column: pd.Series) -> tuple[Array, pd.Index]:
    """Codes and the levels that occur, of which the last stands for a missing value."""
    codes, found = pd.factorize(column)
    levels = np.append(np.asarray(found, dtype=object), np.nan)
    return np.where(codes < 0, len(found), codes), pd.Index(levels, dtype=object)


def common_levels(column: pd.Series) -> pd.Index:
    """The commonest first."""
    codes, levels = _factorized(column)
    counts = np.bincount(codes, minlength=len(levels))
    # A level that occurs once can only be overfitted, and one in every row is constant.
    useful = np.flatnonzero((counts > 1) & (counts < len(column)))
    return levels[useful[np.argsort(-counts[useful], kind="stable")]]


def indicators(column: pd.Series, levels: pd.Index) -> Array:
    codes, found = _factorized(column)
    return (codes[:, None] == found.get_indexer(levels)).view(np.int8)

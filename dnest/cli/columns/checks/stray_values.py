"""Values that stand far apart in one column: a code for missing such as 99, or a typing error."""

from collections.abc import Collection, Iterator
from shlex import quote

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import of_kind
from dnest.cli.columns.checks.suspicion import Suspicion

_MOST_COLUMNS = 500  # among more, some end at such a value by chance
_HIGH_CODES = (9, 88, 98, 99, 99.9, 99.99, 777, 888, 998, 999, 999.9, 9998, 9999)
_LOW_CODES = (-1, -7, -8, -9)
_FEWEST_REPEATS, _FEWEST_VALUES = 3, 20
_TYPO = 5  # ranges of the other values


def stray_values(X: pd.DataFrame, real: Collection[float]) -> Iterator[Suspicion]:
    """`real` are values that the user has declared real."""
    for name in of_kind(X, "iuf") if X.shape[1] <= _MOST_COLUMNS else ():
        column = X[name].to_numpy(float, na_value=np.nan)
        if np.isnan(high := np.fmax.reduce(column)):
            continue
        for end in {np.fmin.reduce(column), high}:
            is_end = column == end
            others = column[~is_end & ~np.isnan(column)]
            if others.size < _FEWEST_VALUES or round(end, 4) in real or not np.ptp(others):
                continue
            if is_end.sum() >= _FEWEST_REPEATS:
                yield from _as_code(name, round(end, 4), others)
            elif _is_typo(end, others):
                yield Suspicion(
                    f"{name!r} is {end:g} in row {X.index[is_end.argmax()] + 1:,} below the "
                    f"header, but otherwise runs from {others.min():g} to {others.max():g}. If "
                    f"that is an error, correct it or give --missing {quote(f'{name}={end:.10g}')}."
                )


def _as_code(name: str, value: float, others: np.ndarray) -> Iterator[Suspicion]:
    low, high = others.min(), others.max()
    if value in _HIGH_CODES and low >= 0 and value - high > high - low:
        # A count can reach 9 after a gap; a flag cannot.
        evident = value > 9 or high <= 1
    elif value in _LOW_CODES and low >= 0:
        evident = low - value > (high - low) / 4 + 1 or bool((others % 1 > 0).mean() > 0.5)
        # -1, 0, 1 and so on are an ordinary scale. Only beside allele counts is -1 a usual code.
        if not evident and (value, low, high) != (-1, 0, 2):
            return
    else:
        return
    yield Suspicion(
        f"{value:g} lies apart from the other values of {name!r}, which run from {low:g} to "
        f"{high:g}. If it marks a missing value, give --missing {quote(f'{name}={value:g}')}. If "
        f"it is a real value, give --not-missing={value:g}.",
        evident=evident,
    )


def _is_typo(value: float, others: np.ndarray) -> bool:
    """Far beyond the others, unless those have a long tail themselves."""
    low, high = others.min(), others.max()
    if max(value - high, low - value) < _TYPO * (high - low):
        return False
    middle = np.median(others)
    return bool(high - middle < 4 * (middle - low) and middle - low < 4 * (high - middle))

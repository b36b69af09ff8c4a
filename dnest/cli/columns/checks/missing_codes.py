"""Codes for a missing value, such as -999, that were read as numbers."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import numeric_blocks
from dnest.cli.columns.checks.suspicion import Suspicion
from dnest.data.rows import Array
from dnest.errors import some

_NEGATIVE = (-9, -99, -99.9, -200, -777, -888, -999, -999.9, -9999, -99999, -999999)
_CODES = (*_NEGATIVE, 999, 999.9, 9999, 99999, 999999)
_APART = 0.25  # the other values reach less than this share of the way from 0 to the code


def codes_for_missing(frames: list[pd.DataFrame], real: Collection[float]) -> Iterator[Suspicion]:
    """`real` are the values that the user has declared to mean what they say."""
    apart = defaultdict[float, list[str]](list)
    ordinary = defaultdict[float, int](int)  # columns whose range merely includes the code
    repeated = set()
    for names, values in (block for frame in frames for block in numeric_blocks(frame)):
        low, high = np.fmin.reduce(values).astype(float), np.fmax.reduce(values).astype(float)
        for code in (code for code in _CODES if code not in real):
            ends_at = np.isclose(low if code < 0 else high, code, rtol=1e-7)
            counts = _count_if_apart(values[:, ends_at].astype(float), code)
            # One -9 is too easily an outlier; one -999 is not.
            apart[code] += names[ends_at][counts >= (1 if code <= -777 else 2)].tolist()
            if (counts >= 2).any():
                repeated.add(code)
            ordinary[code] += int(np.sum((low <= code) & (code <= high)) - np.sum(counts > 0))
    n_columns = sum(frame.shape[1] for frame in frames)
    for code in _CODES:
        # Among thousands of columns that pass through the value, a few end at it by chance.
        if not apart[code] or (n_columns > 100 and ordinary[code] > 10 * len(apart[code])):
            continue
        yield Suspicion(
            f"{code} lies far from the other values of {some(apart[code], 3)}. If it marks a "
            f"missing value, give --missing={code}. If it is a real value, give "
            f"--not-missing={code}.",
            evident=code in repeated,
        )


def _count_if_apart(values: Array, code: float) -> Array:
    """How often each column holds the code, or 0 if its other values come near it."""
    is_code = np.isclose(values, code, rtol=1e-7)
    is_apart = np.fmax.reduce(np.where(is_code, np.nan, values) / code) < _APART
    return np.where(is_apart, is_code.sum(axis=0), 0)

"""The ways in which files say that a value is missing."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.table import ReadOptions

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
MARKERS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "?", *SPREADSHEET_ERRORS)
# In lower case. Among labels these can mean something: "None", "Na", or "-" beside "+".
MARKERS_AMONG_NUMBERS = (".", "-", "--", "na", "n/a", "n.a.", "nan", "nat", "null", "none")
CODE_SAMPLE = 2000


def markers(options: ReadOptions) -> list[str]:
    return [*MARKERS, *(marker.strip() for marker in options.missing or ())]


def numeric_markers(options: ReadOptions) -> list[float]:
    """So that -200 also stands for -200.0."""
    numbers = []
    for marker in options.missing or ():
        with suppress(ValueError):
            numbers.append(float(marker.replace(",", ".")))
    return numbers


def blank(values: pa.ChunkedArray, where: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(where, pa.scalar(None, values.type), values)


def without_codes(numbers: pa.ChunkedArray, codes: list[float]) -> pa.ChunkedArray:
    for code in codes:
        numbers = blank(numbers, pc.equal(numbers.cast(pa.float64(), safe=False), code))
    return numbers


def likely_code(sample: np.ndarray) -> int | None:
    """A whole negative value such as -999 that recurs far below all others."""
    lowest = np.fmin.reduce(sample)
    if not -np.inf < lowest <= -9 or lowest % 1 or np.count_nonzero(sample == lowest) < 2:
        return None
    others = sample[sample > lowest]
    return int(lowest) if len(others) and others.min() > lowest / 4 else None

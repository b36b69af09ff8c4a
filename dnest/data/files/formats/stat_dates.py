"""Stata, SPSS and SAS store a date as a number, which only its display format marks as a date.

pyreadstat converts a list of whole formats, and leaves others such as %tdDD/NN/CCYY as numbers.
"""

import re

import numpy as np
import pyarrow as pa

from dnest.data.files.values.dates import MOMENT
from dnest.data.rows import Array
from dnest.errors import InputError

_DAY = 86_400
_EPOCHS = {"Stata": "1960-01-01", "SAS": "1960-01-01", "SPSS": "1582-10-14"}
_SAS_DAYS = (
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(E8601|B8601|IS8601)DA|MONYY|YYMON"
    r"|WEEKDAT[EX]|WORDDAT[EX]|JULIAN|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)"
)
_SAS_SECONDS = (
    r"DATETIME|DATEAMPM|MDYAMPM|(E8601|B8601|IS8601)D[TNZX]|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
    r"|NLDATM[A-Z]*|EURDFDT"
)
# Each program's formats, and the seconds in their unit. Stata's %tC also counts leap seconds,
# which are under half a minute in all.
_SECONDS: dict[str, dict[str, float]] = {
    "Stata": {r"%-?t?d.*": _DAY, r"%-?t[cC].*": 0.001},
    "SPSS": {r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": 1},
    "SAS": {rf"(?i)({_SAS_DAYS})[\d.]*": _DAY, rf"(?i)({_SAS_SECONDS})[\d.]*": 1},
}
_STATA_PERIOD = re.compile(r"%-?t([wmqh])")
_PERIODS_IN_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_MOST_SECONDS = 10_000 * 366 * _DAY


def as_moments(name: str, column: pa.ChunkedArray, program: str, form: str) -> pa.ChunkedArray:
    """The column as moments if `form` is a format of dates, and otherwise as it is."""
    period = _STATA_PERIOD.match(form)
    units = [unit for forms, unit in _SECONDS[program].items() if re.fullmatch(forms, form)]
    if pa.types.is_string(column.type) or not (period or units):
        return column
    counts = column.cast(pa.float64()).fill_null(0).to_numpy()
    seconds = _period_starts(counts, period[1]) if period else counts * units[0]
    if (far := ~(abs(seconds) < _MOST_SECONDS)).any():
        raise InputError(
            f"row {far.argmax() + 1} has {counts[far][0]:g} in column {name!r}, which is no date "
            f"in its format {form}. Correct the value or the format."
        )
    moments = np.datetime64(_EPOCHS[program], "ms") + (seconds * 1000).round().astype("m8[ms]")
    return pa.chunked_array([pa.array(moments, mask=column.is_null().to_numpy()).cast(MOMENT)])


def _period_starts(counts: Array, period: str) -> Array:
    """Seconds since 1960. Stata's years have 52 weeks, of which the first begins on 1 January."""
    years, within = np.divmod(counts.astype(np.int64), _PERIODS_IN_A_YEAR[period])
    months = 12 * years + (0 if period == "w" else within * 12 // _PERIODS_IN_A_YEAR[period])
    days = (np.datetime64("1960-01") + months).astype("M8[D]") - np.datetime64("1960-01-01")
    return (days.astype(float) + (7 * within if period == "w" else 0)) * _DAY

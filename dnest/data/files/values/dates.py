"""Dates in any order of day, month and year. The order is shown by the column, or asked for."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.table import flags
from dnest.data.files.values.spellings import Spellings
from dnest.errors import Message, joined

MOMENT = pa.timestamp("us")
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(MONTHS)})[a-z]*"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"
DATE = (
    rf"(?i)^(?P<first>\d{{4}}|\d\d?|{_MONTH})[-/. ]+(?P<second>\d\d?|{_MONTH})[-/., ]+"
    rf"(?P<third>\d{{4}}|\d\d?)(?:(?:t|,? )(?P<clock>{_CLOCK}))?$"
)
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def read_dates(column: Spellings, order: str | None) -> pa.Array | None:
    """The moment for each spelling, or None if the column is not one of dates."""
    if not column.mostly(pc.match_substring_regex(column.values, DATE)):
        return None
    found = pc.extract_regex(pc.utf8_lower(column.values), DATE)
    parts = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}
    clock = _time_of_day(parts.pop("clock"))
    readings = {
        name: pa.array(_days(list(parts.values()), name) + clock).cast(MOMENT, safe=False)
        for name in ORDERS
    }
    best = max(readings, key=lambda name: column.count(readings[name].is_valid()))
    if not column.mostly(readings[best].is_valid()):
        return None  # times of day written 18.00.00, or version numbers
    chosen = readings[order or best]
    column.require(chosen.is_valid(), f"dates read as {order}" if order else "dates")
    rivals = [name for name, other in readings.items() if not other.null_count]
    for name in [] if order else rivals:
        if not readings[name].equals(chosen):
            raise column.refusal(
                pc.not_equal(readings[name], chosen),
                f"a date that may be {' or '.join(ORDERS[rival] for rival in rivals)}. Give ",
                joined(" or ", (Message(flags("{dates}"), f" {rival}") for rival in rivals)),
                ".",
            )
    if len(rivals) < len(ORDERS):
        column.note(f"Read as dates with the {ORDERS[order or best]}")
    return chosen


def _days(parts: list[pa.Array], order: str) -> pd.Series:
    """The days in this order. A year or a named month that shows another order overrides it."""
    first, second, third = (part.to_pandas() for part in parts)
    year_first = first.str.fullmatch(r"\d{4}")
    month_first = first.str.isalpha()
    day_first = second.str.isalpha() & ~year_first
    if order == "ymd":
        year_first |= ~month_first & ~day_first
    elif order == "mdy":
        month_first |= ~year_first & ~day_first
    year = third.mask(year_first, first)
    month = second.mask(month_first, first)
    day = first.mask(month_first, second).mask(year_first, third)
    month = month.mask(month.str.isalpha(), month.str[:3])
    month = month.replace({name: str(number) for number, name in enumerate(MONTHS, 1)})
    short = year.str.len() == 2
    year = year.mask(short & (year < "69"), "20" + year).mask(short & (year >= "69"), "19" + year)
    written = (year + "-" + month + "-" + day).where(day.str.len() <= 2)
    return pd.to_datetime(written, format="%Y-%m-%d", errors="coerce")


def _time_of_day(clocks: pa.Array) -> pd.TimedeltaIndex:
    """From midnight UTC, for times that give a zone."""
    encoded = clocks.dictionary_encode()
    day = "2000-01-02 "
    written = [day + clock.upper() for clock in encoded.dictionary.to_pylist()]
    moments = pd.to_datetime(written, format="mixed", utc=True, errors="coerce")
    return (moments - pd.Timestamp(day, tz="UTC"))[encoded.indices.to_numpy()]

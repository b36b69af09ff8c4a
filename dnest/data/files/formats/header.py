"""Which line of a text table names its columns."""

import statistics
from dataclasses import dataclass
from itertools import pairwise

from dnest.data.files.formats.records import Record, excerpt
from dnest.data.files.table import flags
from dnest.data.files.values.missing import MARKERS
from dnest.data.files.values.numbers import is_number
from dnest.errors import InputError


class NumbersAsNamesError(InputError):
    """The line that should name the columns may be data."""

    def __init__(self, *parts: object, line: int) -> None:
        super().__init__(*parts)
        self.line = line


@dataclass(frozen=True)
class Header:
    names: list[str]  # one for each field of a row; blank where the file gives none
    written: Record | None  # None if the file has no header

    @property
    def line(self) -> int:
        return self.written.line if self.written else 0


def find_header(head: list[Record], header_line: int | None, unit: str) -> Header:
    """`head` holds the first records that are not blank."""
    if header_line == 0:
        return Header([""] * len(head[0].fields), None)
    if header_line is None:
        written = _below_titles(head)
        _refuse_data(written, unit)
    elif found := [record for record in head if record.line == header_line]:
        written = found[0]
    else:
        raise InputError(
            flags("{header_line}"), f" is {header_line}, but that {unit} is empty or absent."
        )
    names = [name.strip() for name in written.fields]
    rows = [record.fields for record in head if record.line > written.line]
    return Header(["", *names] if _has_unnamed_row_names(names, rows) else names, written)


def _below_titles(head: list[Record]) -> Record:
    head = [record for record in head if not record.fields[0].startswith("# ")] or head
    usual = statistics.median_high(len(record.filled) for record in head)
    full = [record for record in head if _n_names(record) > usual / 2]
    # A title with a comma in it, or names of groups of columns, can pass for a header.
    for record, below, further in zip(full, full[1:], full[2:], strict=False):
        has_gaps = _n_names(record) < len(below.filled) or len(record.fields) < len(below.fields)
        only_names = not any(is_number(cell) or cell in MARKERS for cell in below.filled)
        if not (has_gaps and only_names and any(map(is_number, further.filled))):
            return record
    return full[0]


def _n_names(record: Record) -> int:
    """Filled cells, and the blank that stands over row names."""
    return len(record.filled) + (not record.fields[0].strip() and bool(record.fields[1].strip()))


def _refuse_data(record: Record, unit: str) -> None:
    numbers = [cell for cell in record.filled if is_number(cell)]
    if 2 * len(numbers) < len(record.filled):
        return
    # Years, wavelengths and pandas' 0, 1, 2 are names.
    whole = [int(cell) for cell in numbers if cell.isdecimal() and len(cell) < 10]
    steps = {after - before for before, after in pairwise(whole)}
    if len(whole) == len(numbers) >= 4 and len(steps) == 1 and steps != {0}:
        return
    raise NumbersAsNamesError(
        f"{unit} {record.line} should name the columns, but holds numbers: "
        f"{excerpt(', '.join(record.fields))}. Give ",
        flags("{header_line}"),
        f" {record.line} if these are the names, or ",
        flags("{header_line} 0 if there are none; they are then column_1, column_2 and so on."),
        line=record.line,
    )


def _has_unnamed_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R's write.table gives the column of row names no field in the header."""
    return (
        len(rows) > 1
        and all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )

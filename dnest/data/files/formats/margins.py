"""What surrounds the data in a text table or a sheet: empty columns, row names and totals."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.cells import Cells
from dnest.data.names import ROW_NAME, name_key, unique_names
from dnest.errors import InputError

# The last two are what pandas and readr call a column that came without a name.
NO_NAME = ("", "Unnamed: 0", "...1")
TOTALS = re.compile(r"(grand )?totals?:?|sum:?")
LAST_ROWS = 1000  # in which a row of totals is sought, above the empty ones


def trim_margins(cells: Cells) -> Cells:
    has_header = any(cells.names)
    kept = [at for at, name in enumerate(cells.names) if name or not _is_empty(cells.columns[at])]
    if not kept:
        raise InputError("it has no rows of data.")
    if n_empty := len(cells.names) - len(kept):
        cells.notes.append(f"Columns with no name and no values are left out: {n_empty:,}.")
    names = [cells.names[at] or f"column_{at + 1}" for at in kept]
    columns = _without_totals([cells.columns[at] for at in kept], cells)
    has_row_names = has_header and cells.names[kept[0]] in NO_NAME
    if has_row_names and not cells.names[kept[0]]:
        names[0] = ROW_NAME
    names, copies = unique_names(names, cells.notes)
    return replace(
        cells, names=names, columns=columns, row_names=names[:has_row_names], copies=copies
    )


def _is_empty(column: pa.ChunkedArray) -> bool:
    if pa.types.is_string(column.type):
        return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py()
    return column.null_count == len(column)


def _without_totals(columns: list[pa.ChunkedArray], cells: Cells) -> list[pa.ChunkedArray]:
    """A last row that begins with "Total", has no other words, and is the only such row."""
    n_rows = len(columns[0])
    for row in reversed(range(max(1, n_rows - LAST_ROWS), n_rows)):
        filled = (column for column in columns if column[row].is_valid)
        if (first := next(filled, None)) is None:
            continue
        label = first[row].as_py() if pa.types.is_string(first.type) else ""
        if (
            TOTALS.fullmatch(name_key(label))
            and not any(str(column[row].as_py())[:1].isalpha() for column in filled)
            and pc.index(first, label).as_py() == row
        ):
            cells.notes.append(f"The totals in {cells.place(row)} are left out.")
            return [column[:row] for column in columns]
        break
    return columns

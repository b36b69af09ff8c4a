"""Deciding what each column is, and making a frame of them."""

from collections import defaultdict
from functools import partial, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.cells import Cells
from dnest.data.files.table import ReadOptions, Table, flags
from dnest.data.files.values import missing
from dnest.data.files.values.categories import Category, stored_category
from dnest.data.files.values.dates import DATE, MOMENT, read_dates
from dnest.data.files.values.labels import read_labels
from dnest.data.files.values.numbers import read_numbers
from dnest.data.files.values.spellings import Spellings
from dnest.data.names import name_key
from dnest.errors import InputError, Message, some

PROBE_ROWS = 2000
MAY_NOT_BE_LABEL = rf"(?i)^[^\pL\d]*(\d|(true|false)\s*$)|{DATE}"


def infer_types(cells: Cells, options: ReadOptions, keep_empty_rows: bool = False) -> Table:
    reader = ColumnReader(cells, options)
    columns = list(map(reader.read, cells.names, cells.columns))
    table = pa.table(columns, names=cells.names)
    notes = cells.notes + reader.notes()
    if not (cells.typed or keep_empty_rows):
        table = _without_empty_rows(table, columns, notes)
    if not table.num_rows or not columns:
        raise InputError("it has no rows of data.")
    frame = table.to_pandas()
    if pd.__version__.startswith("2."):  # which gives missing text as None
        texts = frame.columns[frame.dtypes == np.dtype(object)]
        frame[texts] = frame[texts].where(frame[texts].notna(), np.nan)
    if not cells.typed:
        notes += _on_missing_codes(table)
    return Table(
        frame, notes, tuple(cells.row_names), categories=reader.categories, copies=cells.copies
    )


class ColumnReader:
    """Turns a column into numbers, truth values, moments or labels, and keeps notes."""

    def __init__(self, cells: Cells, options: ReadOptions) -> None:
        self.cells, self.options = cells, options
        self.markers, self.codes = missing.markers(options), missing.numeric_markers(options)
        self.text = {name_key(name) for name in options.text or ()}
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self.categories: dict[str, Category] = {}

    def notes(self) -> list[str]:
        return [Message(remark, f": {some(names)}.") for remark, names in self.remarks.items()]

    def read(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        kind = column.type
        if pa.types.is_dictionary(kind) or (self.text and name_key(name) in self.text):
            labels = self._labels(name, self._as_text(name, column))
            if pa.types.is_dictionary(kind) and len(column):
                self.categories[name] = stored_category(column, labels, self.markers)
            return labels
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            column = self._convert(name, column)
            kind = column.type
        if self.codes and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            return missing.without_codes(column, self.codes)
        return column

    def _convert(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        kind = column.type
        if column.null_count == len(column):
            return pa.chunked_array([pa.nulls(len(column), pa.float64())])
        if pa.types.is_boolean(kind):
            return column.cast(pa.float64()) if column.null_count else column
        if pa.types.is_decimal(kind):
            return column.cast(pa.float64())
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            if getattr(kind, "tz", None):
                self._note(name, "Times with a zone are given in UTC")
            return column.cast(MOMENT, safe=False)
        if pa.types.is_duration(kind):
            self._note(name, "Durations are given in seconds")
            return pa.chunked_array([pa.array(column.to_pandas().dt.total_seconds())])
        column = self._as_text(name, column)
        if name not in self.cells.row_names and _may_not_be_labels(column):
            meanings = self._meanings(name, column)
            if meanings is not None:
                return meanings
        return self._labels(name, column)

    def _as_text(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if column.type == pa.string() and not self.cells.typed:
            return column  # whose markers the parser has taken out
        try:
            column = column.cast(pa.string())
        except pa.ArrowException:
            raise InputError(
                f"column {name!r} holds {column.type}, not numbers, dates or text. "
                "Save the table without it, or with a column for each of its parts."
            ) from None
        return missing.blank(column, pc.is_in(column, pa.array(self.markers)))

    def _meanings(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray | None:
        note = partial(self._note, name)
        spellings = Spellings(name, column, self.markers, self.cells.place, note)
        if not len(spellings.values):
            return None
        lower = pc.utf8_lower(spellings.values)
        if pc.all(pc.is_in(lower, pa.array(["true", "false"]))).as_py():
            return self._convert(name, spellings.spread(pc.equal(lower, "true")))
        meanings = read_dates(spellings, self.options.dates)
        if meanings is None:
            meanings = read_numbers(spellings, self.cells.decimals)
        if meanings is None:
            return None
        if self.cells.typed:
            note(flags("Stored as text but read as numbers or dates, unless named by {text}"))
        return spellings.spread(meanings)

    def _labels(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return read_labels(column, self.markers, partial(self._note, name))

    def _note(self, name: str, remark: str) -> None:
        self.remarks[remark].append(name)


def _may_not_be_labels(column: pa.ChunkedArray) -> bool:
    """Judged from rows all along the column, to spare a long column of labels a full reading."""
    if len(column) > PROBE_ROWS:
        column = column.drop_null() if 2 * column.null_count > len(column) else column
        rows = np.random.default_rng(0).integers(max(len(column), 1), size=PROBE_ROWS)
        column = pa.chunked_array([_take(column, np.sort(rows))])
    return bool(pc.any(pc.match_substring_regex(column, MAY_NOT_BE_LABEL)).as_py())


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """Arrow's own `take` would first join the chunks."""
    starts = np.cumsum([0, *map(len, column.chunks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    pieces = zip(column.chunks, parts, starts, strict=False)
    return pa.concat_arrays([chunk.take(part - start) for chunk, part, start in pieces])


def _without_empty_rows(
    table: pa.Table, columns: list[pa.ChunkedArray], notes: list[str]
) -> pa.Table:
    if not all(column.null_count for column in columns):
        return table
    filled = table.filter(reduce(pc.or_, (column.is_valid() for column in columns)))
    if n_empty := table.num_rows - filled.num_rows:
        notes.append(f"Rows with no values are left out: {n_empty:,}.")
    return filled


def _on_missing_codes(table: pa.Table) -> list[str]:
    suspects = defaultdict(list)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            suspects[missing.likely_code(column[: missing.CODE_SAMPLE].to_numpy())].append(name)
    return [
        Message(
            f"{code} is read as a number, but lies far below all else in {some(names)}. If it "
            "marks a missing value, give ",
            flags("{missing}"),
            f"={code}.",
        )
        for code, names in suspects.items()
        if code is not None
    ]

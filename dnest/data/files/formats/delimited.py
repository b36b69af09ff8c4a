"""Delimited text. Arrow parses it; ragged rows and repeated headers are cleaned up first."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from dnest.data.files import limits
from dnest.data.files.cells import Cells
from dnest.data.files.formats.header import Header, find_header
from dnest.data.files.formats.margins import trim_margins
from dnest.data.files.formats.records import Record, excerpt, find_delimiter, records
from dnest.data.files.formats.text import read_utf8
from dnest.data.files.table import ReadOptions, flags
from dnest.data.files.values.labels import text_bytes
from dnest.data.files.values.missing import markers
from dnest.data.files.values.numbers import LONG_INTEGER, settle_decimals
from dnest.data.names import name_key
from dnest.errors import InputError, some

HEAD_RECORDS = 200
HEAD_CELLS = 20_000
NO_DECIMAL_MARK = "\x01"  # makes Arrow leave fractions as text


def read_delimited(path: Path, options: ReadOptions, all_text: bool = False) -> Cells:
    notes: list[str] = []
    content = read_utf8(path, options.encoding, notes)
    spaces_too = ".csv" not in path.name.lower() and ".tsv" not in path.name.lower()
    delimiter = options.separator or find_delimiter(content, spaces_too)
    if delimiter not in ",\t " and not options.delimiter:
        notes.append(f"Fields are separated by {delimiter!r}.")
    return Delimited(content, delimiter, options).cells(notes, all_text)


class Delimited:
    """UTF-8 text with a known delimiter. A sheet passes through here too, with "row" as `unit`."""

    def __init__(
        self, content: pa.Buffer, delimiter: str, options: ReadOptions, unit: str = "line"
    ):
        self.content, self.delimiter, self.options, self.unit = content, delimiter, options, unit
        first_line = re.match(rb"[^\r\n]*", memoryview(content[: 64 * limits.MAX_TEXT_COLUMNS]))
        self._check_width(first_line[0].count(delimiter.encode()) + 1 if first_line else 0)
        self.head = self._read_head()
        self.header: Header = find_header(self.head, options.header_line, unit)
        self._check_width(len(self.header.names))
        self.sample = [record for record in self.head if record.line > self.header.line]
        if not self.sample:
            raise InputError(f"there are no rows below the names in {unit} {self.header.line}.")
        cells = (cell for record in self.sample for cell in record.filled)
        self.decimals = settle_decimals(
            cells if unit == "line" else None, delimiter, options.decimal
        )

    def cells(self, notes: list[str], all_text: bool = False) -> Cells:
        if self.head[0].line < self.header.line:
            notes.append(
                f"The names are in {self.unit} {self.header.line}; what is above is left out."
            )
        if self.header.written and len(self.header.written.fields) < len(self.header.names):
            notes.append("Rows have one field more than the header; the first is the row's name.")
        if self.decimals.get(".") == ",":
            notes.append("The decimal mark is a comma.")
        table = self._parse_as_it_stands(all_text)
        lines: list[int] = []
        if table is None:
            table, lines = self._parse_mended(all_text, notes)
        cells = Cells(
            list(self.header.names),
            table.columns,
            lambda row: f"{self.unit} {lines[row] if lines else self._line_of(row)}",
            notes,
            decimals=self.decimals,
        )
        return trim_margins(cells)

    def _check_width(self, n_columns: int) -> None:
        limits.check(n_columns, limits.MAX_TEXT_COLUMNS, "columns", "Save it as Parquet.")

    def _read_head(self) -> list[Record]:
        head: list[Record] = []
        n_records = n_cells = 0
        for record in records(self.content, self.delimiter):
            if not record.filled:
                continue
            head.append(record)
            if record.line > (self.options.header_line or 0):
                n_records, n_cells = n_records + 1, n_cells + len(record.fields)
            if n_records >= HEAD_RECORDS or (n_records > 4 and n_cells > HEAD_CELLS):
                break
        if not head:
            raise InputError("it is empty.")
        return head

    def _body(self) -> Iterator[Record]:
        return (r for r in records(self.content, self.delimiter) if r.line > self.header.line)

    def _line_of(self, row: int) -> int:
        return next(itertools.islice(self._body(), row, None)).line

    def _parse_as_it_stands(self, all_text: bool) -> pa.Table | None:
        head = self.content[: self.sample[-1].end].to_pybytes()
        padded_quote = f'{self.delimiter} "'.encode() in head
        if self.delimiter == " " or padded_quote:
            return None
        start = self.header.written.end if self.header.written else 0
        try:
            table = self._parse(self.content[start:], all_text, multiline=False)
        except pa.ArrowInvalid:
            return None
        texts = [column for column in table.columns if pa.types.is_string(column.type)]
        may_be_stray_quote = any(
            ((piece == ord("\n")) | (piece == ord("\r"))).any()
            for column in texts
            for piece in text_bytes(column)
        )
        return None if may_be_stray_quote or self._may_repeat_header(table) else table

    def _may_repeat_header(self, table: pa.Table) -> bool:
        """Files joined end to end do, which leaves every named column as text."""
        named = [(name, table[at]) for at, name in enumerate(self.header.names) if name]
        return bool(named) and all(
            pa.types.is_string(column.type)
            and pa.compute.any(pa.compute.match_substring(column, name)).as_py()
            for name, column in named
        )

    def _parse_mended(self, all_text: bool, notes: list[str]) -> tuple[pa.Table, list[int]]:
        text, lines = io.StringIO(), []
        writer = csv.writer(text, delimiter=self.delimiter)
        for record in self._rows(notes):
            writer.writerow(record.fields)
            lines.append(record.line)
        try:
            return self._parse(pa.py_buffer(text.getvalue().encode()), all_text, True), lines
        except pa.ArrowInvalid as error:
            raise InputError(f"it cannot be read as a table: {error}.") from None

    def _rows(self, notes: list[str]) -> Iterator[Record]:
        """The rows at the header's width, without blank lines, comments and repeated headings."""
        width = len(self.header.names)
        needed = max((at for at, name in enumerate(self.header.names, 1) if name), default=width)
        names = self.header.written.filled if self.header.written else None
        headings, comments = [], []
        body = (record for record in self._body() if any(map(str.strip, record.fields)))
        for record, following in itertools.pairwise(itertools.chain(body, [None])):
            assert record is not None
            fields, filled = record.fields, record.filled
            is_title = len(filled) == 1 < needed and following and following.filled == names
            if filled == names or is_title:
                headings.append(record.line)
            elif len(fields) == width:
                yield record
            elif fields[0].startswith("# "):
                comments.append(record.line)
            elif len(fields) >= needed and not any(map(str.strip, fields[width:])):
                yield record._replace(fields=(fields + [""] * width)[:width])
            else:
                raise self._broken(record)
        for kind, lines in (("Repeated headings", headings), ("Comments", comments)):
            if lines:
                notes.append(f"{kind} are left out, at {self.unit} {some(lines)}.")

    def _broken(self, record: Record) -> InputError:
        n_fields, advice = len(record.fields), "Correct or remove the line."
        noun = "fields" if n_fields > 1 else "field"
        if record.line == self.sample[0].line:
            advice = flags(
                "Correct the line, or give {delimiter} or {header_line} if these are misread."
            )
        return InputError(
            f"line {record.line} has {n_fields} {noun}, but the table has "
            f"{len(self.header.names)}: {excerpt(self.delimiter.join(record.fields))}. ",
            advice,
        )

    def _parse(self, body: pa.Buffer, all_text: bool, multiline: bool) -> pa.Table:
        positions = [str(at) for at in range(len(self.header.names))]
        as_text = positions if all_text else [str(at) for at in self._text_positions()]
        # Each block costs something for every column, so a wide table needs large ones.
        row_bytes = self.sample[-1].end // len(self.head)
        block_size = min(max(1 << 20, 1000 * row_bytes), 1 << 28)
        return pa.csv.read_csv(
            pa.BufferReader(body),
            pa.csv.ReadOptions(column_names=positions, block_size=block_size),
            pa.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=multiline),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(as_text, pa.string()),
                null_values=markers(self.options),
                strings_can_be_null=True,
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                decimal_point=self.decimals.get(".", NO_DECIMAL_MARK),
            ),
        )

    def _text_positions(self) -> set[int]:
        """Columns whose spelling Arrow must keep: 007 as a label, or more digits than a float."""
        wanted = {name_key(name) for name in self.options.text or ()}
        names = (name or f"column_{at}" for at, name in enumerate(self.header.names, 1))
        return {at for at, name in enumerate(names) if name_key(name) in wanted} | {
            at
            for record in self.sample
            for at, cell in enumerate(record.fields)
            if len(cell) > 15 and re.match(LONG_INTEGER, cell)
        }

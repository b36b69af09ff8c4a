"""Workbooks. A sheet has the same titles, gaps and typed text as a CSV file, and is read as one."""

import csv
import datetime
import io
import re
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from dnest.data.files import limits
from dnest.data.files.cells import Cells
from dnest.data.files.formats.delimited import Delimited
from dnest.data.files.table import ReadOptions, flags
from dnest.data.files.values.numbers import TWO_WAYS
from dnest.data.names import name_key
from dnest.errors import InputError, some, suggest

EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
SHRINK = "Delete the unused rows and columns, or save the sheet as CSV."


def read_excel(path: Path, options: ReadOptions, all_text: bool = False) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    notes: list[str] = []
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(book, options.sheet)
        if len(book.sheet_names) > 1:
            notes.append(f"The sheet {sheet.name!r} is read.")
        rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"it cannot be read as a workbook: {error}. If it is text, name it .csv."
        ) from None
    text = io.StringIO()
    csv.writer(text).writerows(map(_spell, row) for row in rows)
    content = pa.py_buffer(text.getvalue().encode())
    return Delimited(content, ",", options, unit="row").cells(notes, all_text)


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full rectangle, which one far cell makes larger than memory."""
    limits.check(path.stat().st_size, limits.MAX_WORKBOOK_BYTES, "bytes", SHRINK)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        limits.check(unpacked, limits.MAX_WORKBOOK_BYTES, "bytes when unpacked", SHRINK)
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = EXTENT.search(part.read(4096))
            if extent:
                letters = enumerate(reversed(extent[1]))
                width = sum((letter - ord("A") + 1) * 26**power for power, letter in letters)
                cells = width * int(extent[2])
                limits.check(cells, limits.MAX_SHEET_CELLS, "cells in one sheet", SHRINK)


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if wanted is not None:
        for name in book.sheet_names:
            if name_key(name) == name_key(wanted):
                return book.get_sheet_by_name(name, load_merged_cells=False)
        raise InputError(
            flags("{sheet}"), f" {wanted!r} is not in it. {suggest(wanted, book.sheet_names)}"
        )
    sheets = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if not tables:
        raise InputError("it is empty.")
    if len(tables) > 1:
        names = some((sheet.name for sheet in tables), 12)
        raise InputError(
            f"the sheets {names} each hold a table. Choose one with ", flags("{sheet}.")
        )
    return tables[0]


def _spell(value: object) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if re.match(TWO_WAYS, text) else text  # a stored 1.234 is not in doubt
    if isinstance(value, datetime.timedelta):
        return _spell(value.total_seconds())
    return " ".join(str(value).split())  # on one line, so that lines count as the rows do

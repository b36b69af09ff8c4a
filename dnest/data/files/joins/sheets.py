"""Reading a table with its sample sheets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dnest.data.files.cells import Cells
from dnest.data.files.formats.header import NumbersAsNamesError
from dnest.data.files.joins import matrix
from dnest.data.files.joins.columns import add_columns, sheet_rows
from dnest.data.files.joins.ids import id_text
from dnest.data.files.joins.links import Link, check_link, find_link
from dnest.data.files.readers import WORKBOOKS, read_cells
from dnest.data.files.table import ReadOptions, Table
from dnest.data.files.values.columns import infer_types
from dnest.data.names import ROW_NAME
from dnest.errors import InputError, naming_file

SAMPLE = "sample"  # the column of ids, where no sheet names it
Sheet = tuple[Path, Cells, Link]


def read_with_sheets(path: Path, options: ReadOptions, features: Sequence[str]) -> Table:
    """A matrix is known by its header's ids, or by a column that names `features`."""
    doubt = None
    with naming_file(path):
        try:
            cells = read_cells(path, options)
        except NumbersAsNamesError as error:  # which they are, if they are a matrix's samples
            if not (options.phenotypes or features):
                raise
            doubt, options = error, replace(options, header_line=error.line)
            cells = read_cells(path, options)
    sheets = [_linked(Path(sheet), path, cells, options) for sheet in options.phenotypes]
    in_header = {link.column is None for *_, link in sheets}
    with naming_file(path):
        genes = matrix.column_of_features(cells, features)
        if len(in_header) > 1:
            raise InputError("one sheet lists its columns, and another its rows. Give one kind.")
        if True in in_header or (genes is not None and not sheets):
            table, sheets = _turned(cells, genes, sheets, options)
            matrix.check_repeated_genes(table, features)
        elif doubt:
            raise doubt
        else:
            table, sheets = _as_it_stands(path, cells, sheets, options)
    for file, sheet, link in sheets:
        with naming_file(file):
            check_link(link, sheet, path.name)
            part = sheet_rows(sheet, [link.sheet_column], link.rows, link.ids, file, options)
        table.notes.append(_describe(file, sheet, link))
        table = add_columns(table, part)
    return table


def _linked(file: Path, path: Path, cells: Cells, options: ReadOptions) -> Sheet:
    """Options of layout are the table's, and a sheet's own layout is found anew."""
    named = None if path.suffix.lower() in WORKBOOKS else options.sheet
    own = replace(options, delimiter=None, header_line=None, encoding=None, sheet=named)
    with naming_file(file):
        sheet = read_cells(file, own, all_text=True)
        return file, sheet, find_link(cells, sheet, path.name)


def _turned(
    cells: Cells, genes: int | None, sheets: list[Sheet], options: ReadOptions
) -> tuple[Table, list[Sheet]]:
    if not sheets:
        assert genes is not None
        samples = matrix.sample_columns(cells, genes, options)
        return matrix.turn(cells, genes, samples, options, SAMPLE), []
    # An ambiguous id counts, so that it is refused by name.
    listed = np.flatnonzero(np.any([link.is_listed for *_, link in sheets], axis=0)).tolist()
    _, sheet, link = sheets[0]
    id_name = sheet.names[link.sheet_column].replace(ROW_NAME, SAMPLE)
    genes = matrix.gene_column(cells, listed) if genes is None else genes
    table = matrix.turn(cells, genes, listed, options, id_name)
    return table, [
        (file, sheet, replace(link, ids=link.ids[listed].reset_index(drop=True)))
        for file, sheet, link in sheets
    ]


def _as_it_stands(
    path: Path, cells: Cells, sheets: list[Sheet], options: ReadOptions
) -> tuple[Table, list[Sheet]]:
    keys = {cells.names[link.column]: link.column for *_, link in sheets if link.column is not None}
    if not keys:
        return infer_types(cells, options), []
    options = replace(options, text=(*(options.text or ()), *keys))
    if not cells.typed and any(cells.columns[at].type != pa.string() for at in keys.values()):
        cells = read_cells(path, options)  # so that 007 stays 007
    table = infer_types(cells, options, keep_empty_rows=True)
    filled = table.frame.notna().any(axis=1).to_numpy()
    ids = {at: id_text(cells.columns[at])[filled].reset_index(drop=True) for at in keys.values()}
    frame = table.frame if filled.all() else table.frame[filled].reset_index(drop=True)
    # Ids that recur, as over visits, name subjects and not rows.
    naming = [name for name, at in keys.items() if ids[at].is_unique]
    table = replace(
        table,
        frame=frame,
        row_names=tuple(dict.fromkeys([*table.row_names, *naming])),
        joined=tuple(keys),
    )
    return table, [
        (file, sheet, replace(link, ids=ids[link.column]))
        for file, sheet, link in sheets
        if link.column is not None
    ]


def _describe(file: Path, sheet: Cells, link: Link) -> str:
    note = f"{file.name} is joined by its column {sheet.names[link.sheet_column]!r}."
    matched = link.rows >= 0
    pairs = pd.DataFrame(
        {"here": link.ids[matched].array, "there": link.sheet_ids.iloc[link.rows[matched]].array}
    )
    if len(respelt := pairs[pairs["here"] != pairs["there"]]):
        here, there = respelt.iloc[0]
        note += f" Ids that are spelt otherwise, as {here!r} for {there!r}: {len(respelt):,}."
    return note

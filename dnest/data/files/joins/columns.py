"""A sheet's columns, put beside a table's."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dnest.data.files.cells import Cells
from dnest.data.files.joins.ids import id_text, named_columns
from dnest.data.files.table import ReadOptions, Table
from dnest.data.files.values.columns import infer_types
from dnest.data.names import unique_names
from dnest.data.rows import Array
from dnest.errors import InputError, some


def sheet_rows(
    sheet: Cells,
    id_columns: Collection[int],
    rows: Array,
    samples: pd.Series,
    file: Path,
    options: ReadOptions,
) -> Table:
    """The sheet's other columns for each of `samples`, whose row in it is `rows` or negative."""
    others = [at for at in named_columns(sheet) if at not in id_columns]
    if not others:
        raise InputError("it has sample ids, but no phenotypes.")
    table = infer_types(sheet.select(others), options, keep_empty_rows=True)
    absent = samples[rows < 0].dropna().unique()
    if len(absent):
        table.notes.append(
            f"Samples that {file.name} does not list: {len(absent):,} ({some(absent)})."
        )
    listed = id_text(sheet.columns[max(id_columns)])
    if len(unused := listed.drop(np.unique(rows[rows >= 0])).dropna()):
        table.notes.append(
            f"Rows of {file.name} with no data are left out: {len(unused):,} ({some(unused)})."
        )
    truths = table.frame.select_dtypes(bool).columns if (rows < 0).any() else []
    frame = table.frame.astype(dict.fromkeys(truths, float)).reindex(rows)
    return replace(table, frame=frame.reset_index(drop=True))


def add_columns(table: Table, sheet: Table) -> Table:
    """A column that the table has with the same values is not added again."""
    new = [
        name
        for name in sheet.frame.columns.tolist()
        if name not in table.frame or not _agree(table.frame[name], sheet.frame[name])
    ]
    notes = table.notes + sheet.notes
    names, copies = unique_names([*table.frame.columns.tolist(), *new], notes)
    named = dict(zip(new, names[table.frame.shape[1] :], strict=True))
    categories = {named[name]: kind for name, kind in sheet.categories.items() if name in named}
    return replace(
        table,
        frame=pd.concat([table.frame, sheet.frame[new].rename(columns=named)], axis=1),
        notes=notes,
        joined=(*table.joined, *named.values()),
        categories={**table.categories, **categories},
        copies={**table.copies, **sheet.copies, **copies},
    )


def _agree(known: pd.Series, other: pd.Series) -> bool:
    return bool(((known.astype(object) == other.astype(object)) | other.isna()).all())

"""Which columns may hold sample ids, and which ids are the same."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.cells import Cells
from dnest.data.files.formats.margins import NO_NAME
from dnest.data.names import ROW_NAME, name_key
from dnest.data.rows import Array

ABSENT, AMBIGUOUS = -1, -2
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?([ie]?id|no|nr|num|number)|(sample|subject|subj|patient|participant)(id)?)"
    r"|.*(ID|Id)"
)


def id_text(column: pa.ChunkedArray) -> pd.Series:
    text = pc.utf8_trim_whitespace(column.cast(pa.string())).to_pandas()
    return text.mask(text == "")


def named_columns(cells: Cells) -> list[int]:
    """The positions of all columns but the row numbers that R and pandas write."""
    return [at for at in range(len(cells.names)) if not _is_row_numbers(cells, at)]


def id_columns(cells: Cells) -> dict[int, pd.Series]:
    """The first column, those that are named as ids, and text that is mostly distinct.

    Other numbers are not tried: ages and counts match ids by chance.
    """
    found = {}
    for place, at in enumerate(named_columns(cells)):
        name, column = cells.names[at], cells.columns[at]
        is_declared = place == 0 or name in cells.row_names or _ID_NAME.fullmatch(name)
        is_text = column.type in (pa.string(), pa.large_string(), pa.string_view())
        if pa.types.is_nested(column.type) or not (
            is_declared or is_text or pa.types.is_dictionary(column.type)
        ):
            continue
        ids = id_text(column)
        has_letters = ids.nunique() > ids.count() / 2 and ids.str.contains("[A-Za-z]").any()
        if ids.count() and (is_declared or has_letters):
            found[at] = ids
    return found


def find_ids(wanted: pd.Series, listed: pd.Series) -> Array:
    """For each wanted id, its first position in `listed`, or ABSENT or AMBIGUOUS.

    Ids without an exact match are matched to each other as programs rewrite them.
    """
    wanted, listed = wanted.reset_index(drop=True), listed.reset_index(drop=True)
    first = listed.dropna().drop_duplicates()
    rows = wanted.map(pd.Series(first.index, index=first)).astype(float)
    left, spare = wanted[rows.isna()].dropna(), first[~first.index.isin(rows)]
    if len(left) and len(spare):
        keys, spare_keys = left.map(_loose), spare.map(_loose)
        by_key = pd.Series(spare.index, index=spare_keys)
        shared = {*by_key.index[by_key.index.duplicated()]}
        distinct = keys[~left.duplicated()]
        shared |= {*distinct[distinct.duplicated()]}
        by_key = by_key.mask(by_key.index.isin(shared), AMBIGUOUS)
        rows[keys.index] = keys.map(by_key[~by_key.index.duplicated()]).astype(float)
    return rows.fillna(ABSENT).to_numpy(int)


def _loose(text: str) -> str:
    """R makes X01.A of the column name 01-A, and other programs make 7 or 7.0 of 007."""
    text = re.sub(r"^(\d+)\.0$", r"\1", text)
    key = re.sub(r"\W", ".", re.sub(r"^X(?=[\W\d_])", "", text)).casefold()
    return key.lstrip("0") if key.isdecimal() else key


def _is_row_numbers(cells: Cells, at: int) -> bool:
    if cells.names[at] not in (ROW_NAME, *NO_NAME):
        return False
    numbers = pd.to_numeric(id_text(cells.columns[at]), errors="coerce").to_numpy(float)
    return any(np.array_equal(numbers, start + np.arange(len(numbers))) for start in (0, 1))


def same_name(one: str, other: str) -> bool:
    return one != ROW_NAME and name_key(one) == name_key(other)

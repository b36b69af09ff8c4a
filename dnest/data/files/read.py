"""From a path to a table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dnest.data.files.formats.plink import PARTS, read_plink
from dnest.data.files.joins.sheets import read_with_sheets
from dnest.data.files.names import name_key
from dnest.data.files.table import ReadOptions, Table, flags
from dnest.data.files.values.own_codes import without_own_codes
from dnest.errors import Message, some

NO_OPTIONS = ReadOptions()


def read_table(
    path: str | os.PathLike[str], options: ReadOptions = NO_OPTIONS, features: Sequence[str] = ()
) -> Table:
    """Read a file of any known format, with its sample sheets, into a row for each sample.

    A PLINK set goes by any of its three files, or by the name that they share. `features` are
    those of a trained model, by which a matrix that has them in rows is known without a sheet.
    Raises `InputError` with the line and the value where a file is broken or can be read in two
    ways.
    """
    path = Path(path)
    if not os.path.exists(path) and os.path.exists(f"{path}.bed"):
        path = Path(f"{path}.bed")
    if path.suffix.lower() in PARTS:
        table = read_plink(path, options)
    else:
        table = read_with_sheets(path, options, features)
    for flag, names in (("{text}", options.text), ("{codes}", options.codes)):
        known = set(map(name_key, table.frame.columns.tolist())) if names else set()
        if unknown := [name for name in names or () if name_key(name) not in known]:
            table.notes.append(
                Message(flags(flag), f" names {some(unknown)}, which the file does not have.")
            )
    return replace(table, frame=without_own_codes(table.frame, options.missing or ()))

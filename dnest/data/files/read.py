"""From a path to a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dnest.data.files.formats.phenotypes import with_unknown_status
from dnest.data.files.formats.plink import from_raw, is_raw, read_plink, with_markers
from dnest.data.files.joins.sheets import read_with_sheets
from dnest.data.files.readers import read_cells
from dnest.data.files.table import ReadOptions, Table, flags
from dnest.data.files.values.own_codes import without_own_codes
from dnest.data.genotypes.listings import FAM_COLUMNS
from dnest.data.genotypes.paths import Paths, calls_file, expand, refuse_other_formats
from dnest.data.names import name_key
from dnest.errors import InputError, Message, naming_file, some

NO_OPTIONS = ReadOptions()


def read_table(
    paths: Paths,
    options: ReadOptions = NO_OPTIONS,
    features: Sequence[str] = (),
    *,
    status: Sequence[str] = (),
    markers: bool = True,
) -> Table:
    """Read a file of any known format, with its sample sheets, into a row for each sample.

    Only PLINK sets may be several; without `markers`, their genotypes stay on disk. `features` are
    those of a trained model, by which a matrix that has them in rows is known without a sheet.
    `status` names PLINK phenotypes in which 0, beside 1 and 2, means unknown.
    Raises `InputError` with the line and the value where a file is broken or can be read in two
    ways.
    """
    paths = expand(paths)
    for path in paths:
        refuse_other_formats(path)
    if any(map(calls_file, paths)):
        table = with_unknown_status(read_plink(paths, options), status)
        table = with_markers(table) if markers else table
    elif len(paths) == 1:
        raw = _read_raw(paths[0], options)
        table = (
            with_unknown_status(raw, status)
            if raw
            else read_with_sheets(paths[0], options, features)
        )
    else:
        raise InputError(
            f"Give one table; received {some(map(str, paths), 3)}. Only PLINK sets may be several, "
            "and further tables follow ",
            flags("{phenotypes}."),
        )
    for flag, names in (("{text}", options.text), ("{codes}", options.codes)):
        known = set(map(name_key, table.frame.columns.tolist())) if names else set()
        if unknown := [name for name in names or () if name_key(name) not in known]:
            table.notes.append(
                Message(flags(flag), f" names {some(unknown)}, which the file does not have.")
            )
    return replace(table, frame=without_own_codes(table.frame, options.missing or ()))


def _read_raw(path: Path, options: ReadOptions) -> Table | None:
    """None unless the file has the ending and the first columns of PLINK's .raw."""
    if ".raw" not in path.suffixes[-2:]:
        return None
    with naming_file(path):
        cells = read_cells(path, replace(options, text=tuple(FAM_COLUMNS)))
        return from_raw(cells, options) if is_raw(cells) else None

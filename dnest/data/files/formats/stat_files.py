"""Stata, SPSS and SAS files, through pyreadstat, which gives any missing value as None."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from dnest.data.files import limits
from dnest.data.files.cells import Cells, typed_cells
from dnest.data.files.formats.stat_dates import as_moments
from dnest.data.files.table import ReadOptions, flags
from dnest.data.files.values.value_labels import apply_value_labels
from dnest.errors import InputError

# The program, and pyreadstat's function for its file.
STAT_FILES = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_EXACT = 2**53  # whole numbers up to here are exact as floats


def read_stat_file(path: Path, options: ReadOptions) -> Cells:
    program, function = STAT_FILES[path.suffix.lower()]
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f'{program} files need pyreadstat, which comes with dnest\'s extra "stat-files": in '
            'dnest\'s folder, run pip install ".[stat-files]".'
        ) from None
    limits.check(path.stat().st_size, limits.MAX_BYTES, "bytes", "Save it as Parquet.")
    read, notes = getattr(pyreadstat, function), []
    encoding = {"encoding": options.encoding} if options.encoding and function != "read_por" else {}
    try:
        values, about = read(
            path, output_format="dict", disable_datetime_conversion=True, **encoding
        )
        labels = about.variable_value_labels
        if function == "read_sas7bdat" and (catalog := _catalog_beside(path)):
            by_format = pyreadstat.read_sas7bcat(catalog, options.encoding)[1].value_labels
            labels = {
                name: by_format.get(form.rstrip("0123456789.").upper(), {})  # without its width
                for name, form in about.variable_to_label.items()
            }
            notes.append(f"Value labels are taken from {catalog.name}.")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        cause = str(error).rstrip(".")
        is_encoding = isinstance(error, UnicodeError) or "encoding" in cause
        advice = flags(" Name its encoding with {encoding}.") if is_encoding else ""
        raise InputError(f"it cannot be read as a file of {program}: {cause}.", advice) from None
    columns = [
        as_moments(name, _column(cells), program, about.original_variable_types.get(name) or "")
        for name, cells in values.items()
    ]
    cells = typed_cells(list(values), columns, options)
    cells.notes += notes
    return apply_value_labels(cells, [labels.get(name, {}) for name in values], options)


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own, by default formats.sas7bcat."""
    places = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, places), None)


def _column(cells: Any) -> pa.ChunkedArray:
    """SPSS and SAS store every number as a float, ids and codes included."""
    column = pa.array(cells, from_pandas=True)
    if pa.types.is_floating(column.type):
        numbers = column.drop_null().to_numpy()
        if (abs(numbers) <= _EXACT).all() and (numbers % 1 == 0).all():
            column = column.cast(pa.int64())
    return pa.chunked_array([column])

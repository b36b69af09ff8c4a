"""Parquet and Feather, which store their columns' types."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from dnest.data.files import limits
from dnest.data.files.cells import Cells
from dnest.data.files.formats.margins import NO_NAME
from dnest.data.files.names import ROW_NAME, unique_names
from dnest.data.files.table import ReadOptions
from dnest.errors import InputError


def read_parquet(path: Path, options: ReadOptions) -> Cells:
    import pyarrow.parquet

    def load() -> pa.Table:
        with pyarrow.parquet.ParquetFile(path) as file:
            limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
            return file.read()

    return _cells(load, "Parquet", options)


def read_feather(path: Path, options: ReadOptions) -> Cells:
    def load() -> pa.Table:
        limits.check(path.stat().st_size, limits.MAX_BYTES, "bytes", "Save it as Parquet.")
        with pa.OSFile(str(path)) as file:
            return pa.ipc.open_file(file).read_all()

    return _cells(load, "Feather", options)


def _cells(load: Callable[[], pa.Table], form: str, options: ReadOptions) -> Cells:
    try:
        table = load()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as {form}: {str(error).rstrip('.')}.") from None
    limits.check_shape(*table.shape)
    described = table.schema.pandas_metadata or {}
    stored = described.get("index_columns", [])
    written, columns = table.column_names, table.columns
    # Parquet gives categories that are numbers back as plain numbers.
    for column in described.get("columns", []):
        if column.get("pandas_type") == "categorical" and column.get("field_name") in written:
            at = written.index(column["field_name"])
            columns[at] = columns[at].dictionary_encode()
    # A range is stored as a description, not a name, and has no column.
    index = [written.index(name) for name in stored if isinstance(name, str) and name in written]
    if written and written[0] in NO_NAME and 0 not in index:
        index.append(0)
    for at in index:
        if not written[at] or written[at].startswith("__index_level_"):
            written[at] = ROW_NAME
    notes: list[str] = []
    names = unique_names(written, notes)
    return Cells(
        names,
        columns,
        lambda row: f"row {row + 1}",
        notes,
        row_names=[names[at] for at in index],
        decimals=dict.fromkeys(".,", options.decimal) if options.decimal else {".": "."},
        typed=True,
    )

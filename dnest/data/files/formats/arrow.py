"""Parquet, Feather and Arrow streams, which store their columns' types."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files import limits
from dnest.data.files.cells import Cells, typed_cells
from dnest.data.files.formats.margins import NO_NAME
from dnest.data.files.table import ReadOptions
from dnest.data.names import ROW_NAME
from dnest.errors import InputError


def read_parquet(path: Path, options: ReadOptions) -> Cells:
    import pyarrow.parquet

    def load() -> pa.Table:
        with pyarrow.parquet.ParquetFile(path) as file:
            limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
            return file.read()

    return _cells(load, "Parquet", options)


def read_feather(path: Path, options: ReadOptions) -> Cells:
    import pyarrow.feather

    def load() -> pa.Table:
        limits.check(path.stat().st_size, limits.MAX_BYTES, "bytes", "Save it as Parquet.")
        with pa.OSFile(str(path)) as file:
            start = file.read(6)  # the three forms go by the same endings
            file.seek(0)
            if start.startswith(b"FEA1"):
                return pyarrow.feather.read_table(file)
            opened = pa.ipc.open_file if start == b"ARROW1" else pa.ipc.open_stream
            return opened(file).read_all()

    return _cells(load, "Feather or Arrow", options)


def _cells(load: Callable[[], pa.Table], form: str, options: ReadOptions) -> Cells:
    try:
        table = load()
    except (pa.ArrowException, OSError, TypeError) as error:  # the last, from pandas' own types
        raise InputError(f"it cannot be read as {form}: {str(error).rstrip('.')}.") from None
    limits.check_shape(*table.shape)
    described = table.schema.pandas_metadata or {}
    stored = described.get("index_columns", [])
    written, columns = table.column_names, list(map(_without_views, table.columns))
    # Parquet gives categories that are numbers back as plain numbers.
    for column in described.get("columns", []):
        if column.get("pandas_type") == "categorical" and column.get("field_name") in written:
            at = written.index(column["field_name"])
            if not pa.types.is_dictionary(columns[at].type):
                columns[at] = _as_category(columns[at], column["metadata"]["ordered"])
    # A range is stored as a description, not a name, and has no column.
    index = [written.index(name) for name in stored if isinstance(name, str) and name in written]
    if written and written[0] in NO_NAME and 0 not in index:
        index.append(0)
    for at in index:
        if not written[at] or written[at].startswith("__index_level_"):
            written[at] = ROW_NAME
    cells = typed_cells(written, columns, options)
    return replace(cells, row_names=[cells.names[at] for at in index])


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars stores levels as views of text, which Arrow cannot select from."""
    kind = column.type
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        return column.cast(pa.dictionary(kind.index_type, pa.string(), kind.ordered))
    return column


def _as_category(column: pa.ChunkedArray, ordered: bool) -> pa.ChunkedArray:
    levels = pc.unique(column).drop_null().sort()
    codes = pc.index_in(column, levels).combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)])

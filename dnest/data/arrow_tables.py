"""Polars frames and Arrow tables as pandas frames."""

import sys
from typing import Any

import pyarrow as pa


def is_polars_frame(X: Any) -> bool:
    """Polars is optional, and whoever has such a frame has imported it."""
    return isinstance(X, getattr(sys.modules.get("polars"), "DataFrame", ()))


def as_pandas(X: Any) -> Any:
    """A polars or Arrow table as a pandas frame with its names and categories; any other X as is.

    Columns that pandas would hold as objects although they are numbers become floats: decimals,
    truth values with gaps, and columns of nulls.
    """
    table = X.to_arrow() if is_polars_frame(X) else X
    if not isinstance(table, pa.Table | pa.RecordBatch):
        return X
    if any(map(_is_boxed_number, table.columns)):
        columns = [c.cast(pa.float64()) if _is_boxed_number(c) else c for c in table.columns]
        table = pa.table(columns, table.column_names, metadata=table.schema.metadata)
    return table.to_pandas(date_as_object=False)


def _is_boxed_number(column: pa.ChunkedArray) -> bool:
    kind = column.type
    has_gaps = pa.types.is_boolean(kind) and column.null_count > 0
    return has_gaps or pa.types.is_decimal(kind) or pa.types.is_null(kind)

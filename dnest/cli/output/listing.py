"""A small table as aligned text."""

from typing import Any

import pandas as pd

from dnest.views.words import number


def listing(table: pd.DataFrame) -> str:
    columns = []
    for name, values in table.items():
        numeric = values.dtype.kind in "fiu"
        cells = [_cell(name), *(_cell(value) for value in values)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "-"
    text = number(value) if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)  # a label must not steer the terminal

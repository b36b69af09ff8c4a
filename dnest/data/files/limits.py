"""How large a file may be."""

from dnest.errors import InputError

MAX_BYTES = 4_000_000_000  # of text, unpacked; of a Feather file
MAX_CELLS = 4_000_000_000
MAX_COLUMNS = 2_000_000
MAX_TEXT_COLUMNS = 200_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 100_000_000
# Tables shrink 5 to 50 times. Far more is a mistake, which is best found before memory fills.
MAX_SHRINKAGE = 200
ALWAYS_UNPACKED = 250_000_000


def check(count: int, limit: int, things: str, advice: str = "Use a part of it.") -> None:
    if count > limit:
        raise InputError(f"it has {count:,} {things}, and the limit is {limit:,}. {advice}")


def check_shape(n_rows: int, n_columns: int) -> None:
    check(n_columns, MAX_COLUMNS, "columns")
    check(n_rows * n_columns, MAX_CELLS, "cells")

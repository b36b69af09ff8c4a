"""A table's columns by kind, as arrays: a pandas call for each of 10,000 columns takes seconds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dnest.data.rows import Array


def of_kind(frame: pd.DataFrame, kinds: str) -> list[str]:
    """The columns whose dtype has one of these NumPy kinds."""
    pairs = zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
    return [name for name, dtype in pairs if dtype.kind in kinds]


def text_columns(frame: pd.DataFrame) -> list[str]:
    return of_kind(frame, "OUS")


def numeric_blocks(frame: pd.DataFrame) -> Iterator[tuple[pd.Index, Array]]:
    """Names and values, for each numeric dtype in turn."""
    codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
    for code, dtype in enumerate(dtypes):
        if dtype.kind in "biuf":
            block = frame.iloc[:, np.flatnonzero(codes == code)]
            yield block.columns, block.to_numpy()


def evenly(n: int, most: int) -> Array:
    """At most `most` positions, spread over `n`."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def is_whole(column: pd.Series) -> bool:
    """Whether it is free of fractions, as text is too."""
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())

"""X as the encoder reads it: a frame, whose columns are told apart by dtype."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from dnest.data.features import as_pandas
from dnest.data.genotypes import Genotypes
from dnest.data.rows import Array
from dnest.errors import Arg, InputError, some, suggest
from dnest.models.encoding.expansions import WAVES

_WANTED = "X must be a frame or a dense matrix, with some rows and columns"


def table_shape(X: Any) -> tuple[int, ...]:
    shape = X.shape if hasattr(X, "shape") else np.shape(X)
    if sparse.issparse(X) or len(shape) != 2 or 0 in shape:
        kind = "sparse matrix" if sparse.issparse(X) else type(X).__name__
        raise InputError(f"{_WANTED}; received a {kind} of shape {shape}.")
    return tuple(shape)


def as_table(X: Any, markers: bool = True) -> pd.DataFrame:
    """Without `markers`, of `Genotypes` only the columns beside them."""
    if isinstance(X, Genotypes):
        return X.to_frame() if markers else X.table
    if isinstance(X := as_pandas(X), pd.DataFrame):
        table_shape(X)
        return X
    try:
        values = check_array(X, dtype=None, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{_WANTED}. {error}") from None
    table = pd.DataFrame(values, copy=False)
    return table.infer_objects() if values.dtype == object else table


def dtype_kinds(table: pd.DataFrame) -> Array:
    return np.array([dtype.kind for dtype in table.dtypes.to_numpy()], dtype="U1")


def numbers_of(table: pd.DataFrame, positions: Array) -> Array:
    """Whole numbers keep their dtype, which for genotypes is an eighth of the memory."""
    block = table if len(positions) == table.shape[1] else table.iloc[:, positions]
    dtypes = set(block.dtypes.to_numpy())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iub" for dtype in dtypes):
        return block.to_numpy(dtype=np.result_type(np.int8, *dtypes))
    numbers = block.to_numpy(float, na_value=np.nan)
    if (infinite := np.isinf(numbers).any(axis=0)).any():
        raise InputError(f"X has infinite values in {some(block.columns[infinite])}.")
    return numbers


def find_covariates(columns: pd.Index, covariates: Sequence[Any]) -> Array:
    """Their positions. A whole number that is no column's name is a position."""
    positions = []
    for name in covariates:
        if name in columns:
            positions += np.flatnonzero(columns == name).tolist()
        elif isinstance(name, Integral) and 0 <= int(name) < len(columns):
            positions.append(int(name))
        else:
            hint = suggest(name, map(str, columns))
            raise InputError(
                Arg("covariates"), f" names {name!r:.60}, which is not a column of X. {hint}"
            )
    return np.array(list(dict.fromkeys(positions)), int)


def most_terms(table: pd.DataFrame) -> int:
    """The most columns that these covariates can take, in any set of the table's rows."""
    total = 0
    for kind, (_, column) in zip(dtype_kinds(table), table.items(), strict=True):
        if kind in "fiubMm":
            total += 1 + column.hasnans + (len(WAVES) if kind == "M" else 0)
        else:
            total += column.nunique() + column.hasnans - 1
    return max(total, 1)

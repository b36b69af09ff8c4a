"""The kinds of X behind one interface. `features_of(X)` finds the class for a given X."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, singledispatch
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import _safe_indexing  # documented and public, despite the underscore

from dnest.data.arrow_tables import as_pandas, is_polars_frame
from dnest.data.rows import Array

# Turns a cell that is no number into text.
Spell = Callable[[Any], str]


class Features:
    """What dnest asks of X. This class serves any indexable, such as a list.

    `values` is what estimators get, in the type that the user gave. A new kind of X is a subclass
    that is registered with `features_of`. Rows of y and of per-row arguments are selected by the
    same classes.
    """

    is_sparse = False
    # The user's labels of the columns and of the rows, where the type has them.
    names: pd.Index | None = None
    index: pd.Index | None = None

    def __init__(self, values: Any) -> None:
        self.values = values

    @property
    def shape(self) -> tuple[int, ...]:
        """Only the number of rows, for a list."""
        return self.values.shape if hasattr(self.values, "shape") else (len(self.values),)

    @property
    def n_cells(self) -> int:
        """The number of stored values."""
        return math.prod(self.shape)

    @property
    def is_dense_table(self) -> bool:
        """Whether it is a 2-D array or a frame, whose columns dnest can work on."""
        return isinstance(self.values, np.ndarray | pd.DataFrame) and self.values.ndim == 2

    def take(self, rows: Array) -> Any:
        """Rows by position, in the type of `values`."""
        return _safe_indexing(self.values, rows)

    def block(self, rows: Array, columns: Array) -> Any:
        """Part of a kernel or distance matrix."""
        return np.asarray(self.values)[np.ix_(rows, columns)]

    def column(self, at: int) -> Any:
        """One column of a dense table, as an array or a pandas Series."""
        raise NotImplementedError

    def copy_column(self, at: int, rows: Array, into: Any) -> Any:
        """`into`, a dense table of this kind that may be written to, with these rows' values."""
        raise NotImplementedError

    def to_digest(self, spell: Spell) -> list[Array]:
        """Arrays that are equal for equal values, whatever their types. Saved runs rely on them."""
        values = self.values
        if isinstance(values, list | tuple) and isinstance(values[0], str):
            values = np.array(values, dtype=object)  # not padded to the longest text
        try:
            values = np.asarray(values)
        except ValueError:  # rows of different lengths
            pieces = [np.asarray(row) for row in values]
        else:
            if values.dtype.kind in "fiub":
                return [values.astype(float)]
            if not values.dtype.names:
                return _coded(values.ravel(), spell)
            pieces = [values[name] for name in values.dtype.names]
        return [part for piece in pieces for part in Features(piece).to_digest(spell)]

    def for_workers(self) -> Any:
        """What is pickled for a cluster's workers. It must unpickle as `values`."""
        return self.values


@singledispatch
def features_of(X: Any) -> Features:
    return PolarsFeatures(X) if is_polars_frame(X) else Features(X)


@features_of.register(np.ndarray)
class ArrayFeatures(Features):
    def take(self, rows: Array) -> Any:
        values = self.values
        if values.flags.c_contiguous and np.array_equal(rows, np.arange(len(values))):
            return values  # the final model's rows; an estimator that might write gets a copy
        is_wide = values.ndim == 2 and values.shape[1] > 1000
        if not (is_wide and np.isfortran(values) and type(values) is np.ndarray):
            return values[rows]
        # As `values[rows]`, which is slow where a row's cells lie far apart.
        taken = np.empty((len(rows), values.shape[1]), values.dtype)
        for j in range(0, values.shape[1], 64):
            taken[:, j : j + 64] = values.T[j : j + 64].take(rows, axis=1).T
        return taken

    def column(self, at: int) -> Any:
        return self.values[:, at]

    def copy_column(self, at: int, rows: Array, into: Any) -> Any:
        into[:, at] = self.values[rows, at]
        return into


@features_of.register(pd.Series)
@features_of.register(pd.Index)
class SeriesFeatures(Features):
    def __init__(self, values: Any) -> None:
        self.values, self.index = values, getattr(values, "index", None)

    def take(self, rows: Array) -> Any:
        return self.values.take(rows)


@features_of.register(pd.DataFrame)
class FrameFeatures(SeriesFeatures):
    def __init__(self, values: pd.DataFrame) -> None:
        self.values, self.index, self.names = values, values.index, values.columns

    def block(self, rows: Array, columns: Array) -> Any:
        return self.values.iloc[rows, columns]

    def column(self, at: int) -> Any:
        return self.values.iloc[:, at]

    def copy_column(self, at: int, rows: Array, into: Any) -> Any:
        into.isetitem(at, self.values.iloc[rows, at].set_axis(into.index))
        return into

    def to_digest(self, spell: Spell) -> list[Array]:
        frame = self.values
        numeric = np.array([dtype.kind in "fiub" for dtype in frame.dtypes.to_numpy()])
        numbers = frame if numeric.all() else frame.iloc[:, numeric]
        others = (_coded(frame.iloc[:, at], spell) for at in np.flatnonzero(~numeric))
        return [numbers.to_numpy(float, na_value=np.nan), *(a for pair in others for a in pair)]


class PolarsFeatures(Features):
    is_dense_table = True

    @cached_property
    def names(self) -> pd.Index:  # type: ignore[override]
        return pd.Index(self.values.columns)

    def take(self, rows: Array) -> Any:
        return self.values[rows]

    def column(self, at: int) -> Any:
        return self.values.to_series(at).to_pandas()

    def copy_column(self, at: int, rows: Array, into: Any) -> Any:
        return into.with_columns(self.values.to_series(at).gather(rows))

    def to_digest(self, spell: Spell) -> list[Array]:
        return FrameFeatures(as_pandas(self.values)).to_digest(spell)


@features_of.register(pa.Table)
@features_of.register(pa.RecordBatch)
class ArrowFeatures(FrameFeatures):
    """Estimators get a pandas frame, since few of them can read Arrow's own tables."""

    def __init__(self, values: pa.Table) -> None:
        super().__init__(as_pandas(values))


@features_of.register(sparse.sparray)
@features_of.register(sparse.spmatrix)
class SparseFeatures(Features):
    is_sparse = True

    @property
    def n_cells(self) -> int:
        return int(self.values.nnz)

    def take(self, rows: Array) -> Any:
        return self.values.tocsr()[rows].asformat(self.values.format)

    def block(self, rows: Array, columns: Array) -> Any:
        return self.values.tocsr()[rows][:, columns].asformat(self.values.format)

    def to_digest(self, spell: Spell) -> list[Array]:
        rows = sparse.csr_array(self.values).sorted_indices()
        return [part.astype(float) for part in (rows.data, rows.indices, rows.indptr)]


def as_array(values: Any) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def feature_names(names: Sequence[Any] | pd.Index | None, n: int) -> list[str]:
    """As text. Columns without names are x0, x1, ..., as in scikit-learn."""
    return [f"x{i}" for i in range(n)] if names is None else list(map(str, names))


def _coded(values: Any, spell: Spell) -> list[Array]:
    try:
        codes, levels = pd.factorize(values)
    except TypeError:  # cells that cannot be hashed, such as dicts
        codes, levels = np.arange(len(values)), values
    text = "\0".join(map(spell, levels.tolist())).encode(errors="backslashreplace")
    return [codes.astype(np.int64), np.frombuffer(text, np.uint8)]

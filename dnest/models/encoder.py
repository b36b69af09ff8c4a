"""From a table of mixed columns to a complete matrix of numbers."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from dnest.data.rows import Array
from dnest.errors import InputError, some
from dnest.sweeps.settings import is_count

_WANTED = "X must be a frame or a dense matrix, with some rows and columns"
_DAY = 86_400
_CYCLES = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}
_DATE_SUFFIXES = ["", *(f":{cycle}_{wave}" for cycle in _CYCLES for wave in ("sin", "cos"))]


class TableEncoder(TransformerMixin, BaseEstimator):
    """Imputes and encodes every column by its dtype, learning from the training rows alone.

    Numbers and flags are kept, and their gaps get the mean. A date becomes its place in time, and
    in the day, the week and the year. Anything else is a category, with a column for each of its
    commonest levels, of which "missing" may be one; other levels get zeros. Columns that do not
    vary are left out. A frame's columns are matched by name.

    Numeric columns are handled as one block, so that ten thousand cost no more than their cells.

    Parameters
    ----------
    max_levels : int
        The most columns that one category may take.
    """

    def __init__(self, max_levels: int = 50) -> None:
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        if not is_count(self.max_levels):
            raise InputError(f"max_levels must be at least 1; received {self.max_levels!r}.")
        table = _as_table(X)
        self._columns, self.n_features_in_ = table.columns, table.shape[1]
        if table.columns.inferred_type == "string":
            self.feature_names_in_ = table.columns.to_numpy(object)
        kinds = _kinds(table)
        self._numeric = np.flatnonzero(np.isin(kinds, list("fiub")))
        self._times = {at: kinds[at] for at in np.flatnonzero(np.isin(kinds, list("Mm"))).tolist()}
        self._levels = {
            at: _commonest(table.iloc[:, at], self.max_levels)
            for at in np.flatnonzero(~np.isin(kinds, list("fiubMm"))).tolist()
        }
        numbers = self._numbers(table)
        self._kept = np.flatnonzero(np.fmin.reduce(numbers) < np.fmax.reduce(numbers))
        numbers = self._varying(numbers)
        self._means = numbers.mean(axis=0, dtype=float)
        if (gaps := np.flatnonzero(np.isnan(self._means))).size:
            self._means[gaps] = np.nanmean(numbers[:, gaps], axis=0)
        return self._complete(numbers, table)

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        table = _as_table(X)
        if isinstance(X, pd.DataFrame) and not table.columns.equals(self._columns):
            if len(absent := self._columns.difference(table.columns, sort=False)):
                raise InputError(f"X lacks columns that the model was fitted on: {some(absent)}.")
            table = table.loc[:, self._columns]
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._complete(self._varying(self._numbers(table)), table)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        given = [
            str(name) for name in (self._columns if input_features is None else input_features)
        ]
        names = [given[at] for at in self._numeric]
        for at, kind in self._times.items():
            names += [given[at] + suffix for suffix in (_DATE_SUFFIXES if kind == "M" else [""])]
        names = [names[i] for i in self._kept]
        for at, levels in self._levels.items():
            names += [f"{given[at]}={'missing' if pd.isna(one) else one}" for one in levels]
        return np.array(names or ["constant"], dtype=object)

    def _numbers(self, table: pd.DataFrame) -> Array:
        """Whole numbers keep their dtype, which for genotypes is an eighth of the memory."""
        block = table if len(self._numeric) == table.shape[1] else table.iloc[:, self._numeric]
        dtypes = set(block.dtypes.to_numpy())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iub" for dtype in dtypes):
            numbers = block.to_numpy(dtype=np.result_type(np.int8, *dtypes))
        else:
            numbers = block.to_numpy(float, na_value=np.nan)
            if (infinite := np.isinf(numbers).any(axis=0)).any():
                raise InputError(f"X has infinite values in {some(block.columns[infinite])}.")
        times = [_time_features(table.iloc[:, at], kind) for at, kind in self._times.items()]
        return np.hstack([numbers, *times]) if times else numbers

    def _varying(self, numbers: Array) -> Array:
        return numbers if len(self._kept) == numbers.shape[1] else numbers[:, self._kept]

    def _complete(self, numbers: Array, table: pd.DataFrame) -> Array:
        if numbers.dtype.kind == "f" and (gaps := np.isnan(numbers)).any():
            numbers = np.where(gaps, self._means, numbers)
        flags = [_indicators(table.iloc[:, at], levels) for at, levels in self._levels.items()]
        matrix = np.hstack([numbers, *flags]) if flags else numbers
        return matrix if matrix.shape[1] else np.zeros((len(table), 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def table_shape(X: Any) -> tuple[int, ...]:
    if sparse.issparse(X) or np.ndim(X) != 2 or 0 in np.shape(X):
        kind = "sparse matrix" if sparse.issparse(X) else type(X).__name__
        raise InputError(f"{_WANTED}; received a {kind} of shape {np.shape(X)}.")
    return np.shape(X)


def _as_table(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        table_shape(X)
        return X
    try:
        values = check_array(X, dtype=None, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{_WANTED}. {error}") from None
    table = pd.DataFrame(values, copy=False)
    return table.infer_objects() if values.dtype == object else table


def _kinds(table: pd.DataFrame) -> Array:
    return np.array([dtype.kind for dtype in table.dtypes.to_numpy()], dtype="U1")


def _time_features(column: pd.Series, kind: str) -> Array:
    if kind == "m":
        return _seconds(pd.to_timedelta(column))[:, None]
    local = pd.DatetimeIndex(column).tz_localize(None)
    seconds = _seconds(pd.Series(local - pd.Timestamp(0).as_unit("s")))
    angles = (2 * np.pi * (seconds % period) / period for period in _CYCLES.values())
    # Rounded, or the sine of noon and midnight would be noise that scaling blows up.
    waves = (wave(angle).round(9) for angle in angles for wave in (np.sin, np.cos))
    return np.column_stack([seconds, *waves])


def _seconds(spans: pd.Series) -> Array:
    return spans.dt.total_seconds().to_numpy(float, na_value=np.nan)


def _factorized(column: pd.Series) -> tuple[Array, pd.Index]:
    """Codes and the levels that occur, of which the last stands for a missing value."""
    codes, found = pd.factorize(column)
    levels = np.append(np.asarray(found, dtype=object), np.nan)
    return np.where(codes < 0, len(found), codes), pd.Index(levels, dtype=object)


def _commonest(column: pd.Series, most: int) -> pd.Index:
    codes, levels = _factorized(column)
    counts = np.bincount(codes, minlength=len(levels))
    # A level that occurs once can only be overfitted, and one in every row is constant.
    useful = np.flatnonzero((counts > 1) & (counts < len(column)))
    return levels[useful[np.argsort(-counts[useful], kind="stable")[:most]]]


def _indicators(column: pd.Series, levels: pd.Index) -> Array:
    codes, found = _factorized(column)
    return (codes[:, None] == found.get_indexer(levels)).view(np.int8)

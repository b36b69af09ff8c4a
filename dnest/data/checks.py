"""Checks of the user's data, which refuse bad input before anything is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset, n_rows
from dnest.data.features import Features, as_array, features_of
from dnest.data.fit_params import check_fit_params, check_named
from dnest.data.genotypes import Genotypes
from dnest.data.rows import Array
from dnest.errors import Arg, InputError, some

# What glum, XGBoost and LightGBM call the value that is added to each row's raw prediction.
OFFSETS = ("offset", "base_margin", "init_score")


@dataclass(frozen=True, eq=False)
class CheckedData:
    """The data set, the per-row arguments that only shape the folds, and `fit_params`."""

    dataset: Dataset
    features: Features  # of `dataset.X`
    n_rows: int
    ids: pd.Index
    group_codes: Array | None
    time_ranks: Array | None
    stratify: Array | None
    fold_ids: Array | None
    subjects: Array | None
    fit_params: Mapping[str, Any]
    genotypes: Genotypes | None = None  # X as it was given, if it was these


def check_data(X: Any, y: Any, row_params: Any, fit_params: Any, **vectors: Any) -> CheckedData:
    """`vectors` are the other per-row arguments of `NestedCV.plan`: a column each, or None."""
    features = features_of(X)
    X = features.values
    n = _length("X", X)
    if n < 3:
        raise InputError(Arg("X"), f" has {n} rows; nested cross-validation needs at least 3.")
    row_params = _check_row_params(row_params)
    vectors = {name: values for name, values in vectors.items() if values is not None}
    given = ({} if y is None else {"y": y}) | vectors
    given |= {f"row_params[{name!r}]": values for name, values in row_params.items()}
    for name, values in given.items():
        if (length := _length(name, values)) != n:
            raise InputError(
                f"{name} has {length:,} rows but X has {n:,}. Give one value for each row of X."
            )
    check_order({"X": X} | given)
    if y is not None:
        _check_target(y)
    columns = {name: _vector(name, values) for name, values in vectors.items()}

    _check_offsets(row_params)

    per_row = dict(row_params)
    if "sample_weight" in columns:
        per_row["sample_weight"] = _check_weights(columns["sample_weight"])
    if "groups" in columns:
        per_row["groups"] = columns["groups"].to_numpy()
    return CheckedData(
        Dataset(X, y, per_row),
        features,
        n,
        ids=pd.RangeIndex(n) if features.index is None else features.index,
        group_codes=pd.factorize(columns["groups"])[0] if "groups" in columns else None,
        time_ranks=_time_ranks(columns["time"]) if "time" in columns else None,
        stratify=columns["stratify"].to_numpy() if "stratify" in columns else None,
        fold_ids=columns["fold_ids"].to_numpy() if "fold_ids" in columns else None,
        subjects=columns["subjects"].to_numpy() if "subjects" in columns else None,
        fit_params=check_fit_params(fit_params, n, row_params),
        genotypes=X if isinstance(X, Genotypes) else None,
    )


def _length(name: str, values: Any) -> int:
    if hasattr(values, "__dask_graph__"):
        raise InputError(f"{name} is a Dask collection. Load it first, with {name}.compute().")
    sized = len(values.shape) > 0 if hasattr(values, "shape") else hasattr(values, "__len__")
    if not sized or isinstance(values, str | bytes | Mapping | set):
        raise InputError(
            f"{name} must hold one entry for each row (an array, list, Series or frame); "
            f"received {values!r:.60}."
        )
    return n_rows(values)


def _check_row_params(row_params: Any) -> Mapping[str, Any]:
    row_params = check_named("row_params", row_params, "per-row values")
    for name in ("sample_weight", "groups"):
        if name in row_params:
            raise InputError(
                f"row_params holds {name!r}, which also governs folds or scores. "
                f"Pass it as {name}= instead."
            )
    return row_params


def _check_offsets(row_params: Mapping[str, Any]) -> None:
    """The logarithm of no exposure is a common slip, and would fail every candidate."""
    for name, given in row_params.items():
        values = np.asarray(given) if name.rpartition("__")[2] in OFFSETS else None
        if values is not None and values.dtype.kind == "f":
            bad = ~np.isfinite(values).reshape(len(values), -1).all(axis=1)
            _refuse_rows(f"row_params[{name!r}]", "missing or infinite", bad)


def check_order(given: Mapping[str, Any]) -> None:
    """Values are taken by position, so an index that says otherwise is a mistake."""
    indexed = {k: index for k, v in given.items() if (index := features_of(v).index) is not None}
    if not indexed:
        return
    (first, labels), *others = indexed.items()
    for name, index in others:
        by_iid = index.nlevels == 1 and list(labels.names) == ["FID", "IID"]
        reference = labels.get_level_values("IID") if by_iid else labels
        if index.equals(reference) or index.nlevels != reference.nlevels:
            continue
        if index.isin(reference).all() and reference.isin(index).all():
            raise InputError(
                f"The index of {name} holds the labels of {first} in another order, and rows are "
                f"matched by position. Reorder it with {name}.loc[{first}.index], or pass "
                f"{name}.to_numpy() if the positions are right."
            )


def _check_target(y: Any) -> None:
    try:
        values = as_array(y)
    except ValueError as error:
        raise InputError(
            "y holds rows of different lengths. Give each row one value for each target; "
            "MultiLabelBinarizer turns lists of labels into such columns."
        ) from error
    if values.dtype.kind in "US":  # numpy spells a NaN among text labels as the label "nan"
        values = np.asarray(y, dtype=object)
    fields = [values[name] for name in values.dtype.names] if values.dtype.names else [values]
    for column in fields:
        bad = pd.isna(column)
        if column.dtype.kind in "fO":
            bad[~bad] = (column[~bad] == np.inf) | (column[~bad] == -np.inf)
        _refuse_rows("y", "missing or infinite", bad.reshape(len(values), -1).any(axis=1))


def _vector(name: str, values: Any) -> pd.Series:
    if isinstance(values, list | tuple) and isinstance(values[0], list | np.ndarray):
        values = pd.DataFrame(values)
    if len(getattr(values, "shape", ())) > 1:
        if values.shape[1:] != (1,):
            raise InputError(
                f"{name} has shape {values.shape}; it must be a single column. "
                "Combine several columns into one label for each row."
            )
        values = pd.DataFrame(values).iloc[:, 0]
    column = pd.Series(values.to_flat_index() if isinstance(values, pd.Index) else values)
    _refuse_rows(name, "missing", column.isna().to_numpy())
    if column.dtype == object:
        _refuse_rows(name, "not a single label", ~column.map(pd.api.types.is_hashable).to_numpy())
    return column.infer_objects()


def _refuse_rows(name: str, fault: str, bad: Array) -> None:
    if bad.any():
        raise InputError(
            Arg(name),
            f" is {fault} in {bad.sum():,} of {len(bad):,} rows (positions "
            f"{some(np.flatnonzero(bad)[:5])}{', ...' if bad.sum() > 5 else ''}). Correct those "
            "rows, or drop them from every argument.",
        )


def _check_weights(column: pd.Series) -> Array:
    if column.dtype.kind in "mMc":  # these would be cast without complaint
        raise InputError(f"sample_weight must hold numbers that are real, not {column.dtype}.")
    try:
        weights = column.to_numpy(dtype=float, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from error
    _refuse_rows("sample_weight", "infinite", np.isinf(weights))
    _refuse_rows("sample_weight", "negative", weights < 0)
    if not weights.any():
        raise InputError(Arg("sample_weight"), " is zero in every row; some rows must count.")
    return weights


def _time_ranks(column: pd.Series) -> Array:
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    if not ordered:
        column = pd.Series(np.asarray(column))
        kind = pd.api.types.infer_dtype(column)
        # "10/01/2024" sorts before "9/01/2024", which would train on the future.
        if kind in ("string", "bytes", "mixed", "mixed-integer"):
            raise InputError(
                Arg("time"),
                f" holds text ({some(column[:2])}, ...), whose order is not that of time. "
                "Convert it first, with pandas.to_datetime or pandas.to_numeric.",
            )
    try:
        return pd.factorize(column, sort=True)[0]
    except TypeError as error:
        raise InputError(
            f"time cannot be put in order: {error}. Give values of one type, as "
            "pandas.to_datetime(time, utc=True) does."
        ) from error

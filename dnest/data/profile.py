"""A few figures for each column of X, by which new rows can be compared with the training rows."""

import json
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.arrow_tables import as_pandas, is_polars_frame
from dnest.data.features import feature_names, features_of
from dnest.data.genotypes import Genotypes
from dnest.data.genotypes.matching import ALLELES
from dnest.data.rows import Array

# Quantiles of the absolute values other than 0. A change of units multiplies all of them, also in
# a column that is centred or mostly 0.
_MAGNITUDES = {"smallest": 0, "small": 0.1, "typical": 0.5, "large": 0.99, "largest": 1}
_FIGURES = ["min", "max", "mean", "sd", "nonzero", "whole", *_MAGNITUDES]
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 100, 50_000
_CELLS_AT_ONCE = 500_000
_MOST_LABELS = 1_000


def profile_of(X: Any, markers: bool = False) -> pd.DataFrame:
    """A row for each column of a dense table, and none for another X. A large X is sampled.

    `rows` were looked at, and `known` of them have a value. Columns of numbers have `_FIGURES`.
    Columns of text have their commonest `labels`, as JSON, and the `labelled` rows of those.
    Of `Genotypes` it has the table's columns, and with `markers` those too, with their alleles.
    """
    if isinstance(X, Genotypes) and not markers:
        X = X.table if X.table.shape[1] else None
    features = features_of(X)
    if not (features.is_dense_table or isinstance(X, Genotypes)):
        return pd.DataFrame()
    n, n_columns = features.shape
    kept = int(np.clip(_MOST_CELLS // max(n_columns, 1), _FEWEST_ROWS, _MOST_ROWS))
    if kept < n:
        X, n = features.take(np.sort(np.random.default_rng(0).choice(n, kept, replace=False))), kept
    table = X.to_frame() if isinstance(X, Genotypes) else as_table(X)
    kinds = np.array([dtype.kind for dtype in table.dtypes.to_numpy()], dtype="U1")
    figures = np.full((n_columns, len(_FIGURES)), np.nan)
    known, labelled = np.zeros((2, n_columns), int)
    labels = np.full(n_columns, None)
    numeric, width = np.flatnonzero(np.isin(kinds, list("fiub"))), _CELLS_AT_ONCE // n
    for start in range(0, len(numeric), width):
        at = numeric[start : start + width]
        values = table.iloc[:, at].to_numpy(float, na_value=np.nan).T
        known[at], figures[at] = (~np.isnan(values)).sum(axis=1), _figures(values)
    for position in np.flatnonzero(~np.isin(kinds, list("fiub"))).tolist():
        column = table.iloc[:, position].dropna()
        known[position] = len(column)
        if pd.api.types.infer_dtype(column) in ("string", "categorical"):
            counts = column.value_counts()
            counts = counts[counts > 0].iloc[:_MOST_LABELS]
            labelled[position] = counts[counts > 1].sum()
            # Labels that seldom recur are ids or free text, and new ones are to be expected.
            if 2 * labelled[position] > len(column):
                labels[position] = json.dumps(list(map(label_text, counts.index)))
    profile = pd.DataFrame(figures, columns=_FIGURES).assign(labels=labels, labelled=labelled)
    profile.insert(0, "feature", feature_names(features.names, n_columns))
    if isinstance(X, Genotypes):
        profile = profile.join(X.markers[ALLELES].set_axis(profile.index[-X.n_markers :]))
    return profile.assign(rows=n, known=known)


def as_table(X: Any) -> pd.DataFrame:
    table = as_pandas(X) if is_polars_frame(X) else pd.DataFrame(X, copy=False)
    return table.infer_objects() if isinstance(X, np.ndarray) and X.dtype == object else table


def label_text(label: Any) -> str:
    """A gap turns whole numbers into floats, and 1.0 is still the label 1."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _figures(values: Array) -> Array:
    """`values` has a row for each column of X."""
    finite = np.isfinite(values)
    values = np.where(finite, values, np.nan)
    filled, n = np.where(finite, values, 0), finite.sum(axis=1)
    with np.errstate(all="ignore"):
        mean = filled.sum(axis=1) / n
        sd = np.sqrt((((filled - mean[:, None]) * finite) ** 2).sum(axis=1) / n)
    magnitudes = np.sort(np.abs(filled), axis=1)
    nonzero = np.count_nonzero(filled, axis=1)
    # Counted back from the largest, since the zeros and the gaps come first.
    back = np.outer(np.maximum(nonzero - 1, 0), 1 - np.array(list(_MAGNITUDES.values())))
    quantiles = np.take_along_axis(magnitudes, -1 - np.ceil(back - 0.5).astype(int), axis=1)
    extremes = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    whole = (filled == np.rint(filled)).all(axis=1)
    return np.column_stack([*extremes, mean, sd, nonzero, whole, quantiles])

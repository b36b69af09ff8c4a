"""Target leakage: features that nearly equal the target, such as one computed from it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import evenly, numeric_blocks, text_columns
from dnest.data.rows import Array
from dnest.errors import some

_CORRELATED = 0.94
_AGREES = 0.98  # for ranks and labels, which honest features of size or dose come close to
_FEWEST_ROWS, _MOST_ROWS = 20, 20_000
_SCREENED_CELLS = 5_000_000
_EXAMINED = 50  # columns
_ADVICE = "If that is not known at the time of prediction, leave it out with --drop."


def copies_of_target(X: pd.DataFrame, y: pd.Series, classifies: bool) -> Iterator[str]:
    if len(X) < _FEWEST_ROWS:
        return
    if len(X) > _MOST_ROWS:
        rows = evenly(len(X), _MOST_ROWS)
        X, y = X.iloc[rows], y.iloc[rows]
    # Classes become columns of 0 and 1; the commonest few are enough to show a copy.
    labels = y.value_counts().index[:10]
    targets = np.column_stack([y == label for label in labels] if classifies else [y]).astype(float)
    numbers = X[_likeliest(X, targets)].astype(float)
    with np.errstate(all="ignore"):
        found = {name: _of_numbers(column, y, classifies) for name, column in numbers.items()}
        found |= {name: _of_labels(X[name], y, classifies) for name in text_columns(X)[:_EXAMINED]}
        terms = [] if classifies else _terms_of_sum(numbers, targets[:, 0])
    if copies := [f"{name!r} ({evidence})" for name, evidence in found.items() if evidence]:
        more = f" and {len(copies) - 5} more" if len(copies) > 5 else ""
        yield f"The target is all but copied by {', '.join(copies[:5])}{more}. {_ADVICE}"
    if len(terms) > 1:
        yield f"The target is an exact linear function of {some(terms)}. {_ADVICE}"


def _likeliest(X: pd.DataFrame, targets: Array) -> list[str]:
    """The numeric columns that correlate most, judged on fewer rows if the table is wide."""
    rows = evenly(len(X), max(_SCREENED_CELLS // X.shape[1], _FEWEST_ROWS))
    strengths = [pd.Series(dtype=float)]
    for names, values in numeric_blocks(X):
        products = _standardized(values[rows]).T @ _standardized(targets[rows])
        strengths.append(pd.Series(np.abs(products).max(axis=1), index=names))
    return list(pd.concat(strengths).nlargest(_EXAMINED).index)


def _standardized(values: Array) -> Array:
    """Columns of mean 0 and length 1, with 0 for what is missing."""
    values = values.astype(float)
    missing = np.isnan(values)
    values[missing] = 0
    values -= values.sum(axis=0) / np.maximum(len(values) - missing.sum(axis=0), 1)
    values[missing] = 0
    values /= np.maximum(np.sqrt(np.einsum("ij,ij->j", values, values)), np.finfo(float).tiny)
    return values


def _of_numbers(column: pd.Series, y: pd.Series, classifies: bool) -> str | None:
    known = column.notna()
    if known.sum() < max(_FEWEST_ROWS, len(column) / 2):
        return None
    x, y = column[known], y[known]
    if classifies:
        if (r := _correlation_ratio(x, y)) >= _CORRELATED:
            return f"correlation {r:.3f}"
        return _of_labels(x, y, classifies) or _same_zeros(x, y == y.iloc[x.abs().argmin()])
    if abs(r := x.corr(y.astype(float))) >= _CORRELATED:
        return f"correlation {r:.3f}"
    if abs(r := x.rank().corr(y.rank())) >= _AGREES:
        return f"rank correlation {r:.3f}"
    return _same_zeros(x, y == 0)


def _same_zeros(x: pd.Series, baseline: pd.Series) -> str | None:
    """As the cost of claims is 0 just where their number is."""
    zero = x == 0
    if min(baseline.sum(), (~baseline).sum()) < _FEWEST_ROWS / 2 or zero.all() or not zero.any():
        return None
    return "its zeros give the target away" if zero.corr(baseline) >= _AGREES else None


def _of_labels(column: pd.Series, y: pd.Series, classifies: bool) -> str | None:
    codes = pd.Series(pd.factorize(column, use_na_sentinel=False)[0], index=y.index)
    if codes.max() >= len(y) / 5:
        return None  # many small categories fit anything
    if not classifies:
        r = _correlation_ratio(y.astype(float), codes)
        return f"correlation {r:.3f}" if r >= _AGREES else None
    right = y.groupby([codes, y]).size().groupby(level=0).max().sum()
    guessed = y.value_counts().max()
    if guessed < right >= guessed + _CORRELATED * (len(y) - guessed):
        return f"it gives the class of {right / len(y):.1%} of the rows"
    return None


def _correlation_ratio(numbers: pd.Series, labels: pd.Series) -> float:
    return float(np.sqrt(numbers.groupby(labels).transform("mean").var() / numbers.var()))


def _terms_of_sum(numbers: pd.DataFrame, y: Array) -> list[str]:
    complete = numbers.dropna(axis=1)
    if not 0 < 2 * complete.shape[1] < len(y):
        return []
    design, target = _standardized(complete.to_numpy()), _standardized(y[:, None])[:, 0]
    weights = np.linalg.lstsq(design, target, rcond=None)[0]
    exact = np.linalg.norm(design @ weights - target) < 1e-6
    return list(complete.columns[np.abs(weights) > 1e-4]) if exact else []

"""Target leakage: features that nearly equal the target, such as one computed from it."""

from collections.abc import Collection, Iterator, Mapping
from shlex import join

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import evenly, numeric_blocks, text_columns
from dnest.cli.columns.checks.suspicion import Suspicion
from dnest.data.rows import Array
from dnest.errors import some

_CORRELATED = 0.94
_AGREES = 0.98  # for ranks and labels, which honest features of size or dose come close to
_SAME = 0.9999  # a copy, but for rounding
_FEWEST_ROWS, _MOST_ROWS = 20, 20_000
_SCREENED_CELLS = 5_000_000
_EXAMINED = 50  # columns
_MOST_LEAKS = 5  # more close features than this are a strong signal, such as a spectrum's
_MANY_MARKERS = 100


def copies_of_target(
    X: pd.DataFrame, y: pd.Series, classifies: bool, kept: Collection[str]
) -> Iterator[Suspicion]:
    """The user vouches for the columns in `kept`."""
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
        signs = {name: sign for name, sign in found.items() if sign}
        copies = {name: sign for name, sign in signs.items() if sign.evident}
        terms = (
            {} if classifies else _terms_of_sum(numbers.drop(columns=[*copies], errors="ignore"), y)
        )
    if classifies and X.shape[1] >= _MANY_MARKERS and numbers.nunique().median() <= 3:
        copies = {}  # a genotype can decide a class
    if len(signs) > len(copies) + _MOST_LEAKS:
        signs = copies
    for evident in (True, False):
        named = {n: s for n, s in signs.items() if (n in copies) == evident and n not in kept}
        if named := {n: s for n, s in named.items() if n not in terms}:
            yield Suspicion(_on_copies(named, evident), evident)
    if len(terms) > 1 and (unvouched := [name for name in terms if name not in kept]):
        # A simulation without noise is exactly linear too, but no plain sum.
        is_sum = bool(np.allclose(np.abs([*terms.values()]), 1, atol=1e-3))
        text = f"The target is an exact linear function of {some(terms)}. {_either(unvouched)}"
        yield Suspicion(text, is_sum)


def _on_copies(signs: Mapping[str, Suspicion], evident: bool) -> str:
    copies = ", ".join(f"{name!r} ({sign.text})" for name, sign in signs.items())
    return f"The target is {'' if evident else 'all but '}copied by {copies}. {_either([*signs])}"


def _either(names: list[str]) -> str:
    return (
        f"If that is not known at the time of prediction, give --drop {join(names)}. If it is, "
        f"give --keep {join(names)}."
    )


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


def _of_numbers(column: pd.Series, y: pd.Series, classifies: bool) -> Suspicion | None:
    known = column.notna()
    if known.sum() < max(_FEWEST_ROWS, len(column) / 2):
        return None
    x, y = column[known], y[known]
    if classifies:
        # A measurement may well separate classes. A copy hardly varies within one.
        r = _correlation_ratio(x, y)
        close = Suspicion(f"correlation {r:.3f}", r >= _SAME) if r >= 0.995 else None
        return _of_labels(x, y, True) or _same_zeros(x, y == y.iloc[x.abs().argmin()]) or close
    r, by_rank = x.corr(y.astype(float)), x.rank().corr(y.rank())
    # The ranks guard against an outlier that both share. The logarithm of the target keeps its
    # order and has no more values; an instrument that is finer than the target has more.
    is_linear = abs(r) >= _SAME and (abs(by_rank) >= _AGREES or y.nunique() <= _FEWEST_ROWS)
    is_transformed = abs(by_rank) >= _SAME and x.nunique() <= y.nunique()
    zeros = _same_zeros(x, y == 0)
    if zeros and not (is_linear or is_transformed):
        return zeros
    if is_linear or (abs(r) >= _CORRELATED and not is_transformed):
        return Suspicion(f"correlation {r:.3f}", is_linear)
    if abs(by_rank) >= _AGREES:
        return Suspicion(f"rank correlation {by_rank:.3f}", is_transformed)
    return None


def _same_zeros(x: pd.Series, baseline: pd.Series) -> Suspicion | None:
    """As the cost of claims is 0 just where their number is."""
    zero = x == 0
    if min(baseline.sum(), (~baseline).sum()) < _FEWEST_ROWS / 2 or zero.all() or not zero.any():
        return None
    if (r := zero.corr(baseline)) < _AGREES:
        return None
    # A few shared zeros can be honest: nothing is sold on the days that a shop is closed.
    return Suspicion("its zeros give the target away", r >= 0.995 and zero.mean() >= 0.25)


def _of_labels(column: pd.Series, y: pd.Series, classifies: bool) -> Suspicion | None:
    codes = pd.Series(pd.factorize(column, use_na_sentinel=False)[0], index=y.index)
    if codes.max() >= len(y) / 5:
        return None  # many small categories fit anything
    if not classifies:
        r = _correlation_ratio(y.astype(float), codes)
        return Suspicion(f"correlation {r:.3f}", r >= _SAME) if r >= _AGREES else None
    right = y.groupby([codes, y]).size().groupby(level=0).max().sum()
    guessed = y.value_counts().max()
    if not guessed < right >= guessed + _CORRELATED * (len(y) - guessed):
        return None
    is_relabelled = right == len(y) >= guessed + 5 and codes.max() < y.nunique()
    if not is_relabelled and column.dtype.kind == "f" and codes.max() >= 2 * y.nunique():
        return None  # a rounded measurement
    return Suspicion(f"it gives the class of {right / len(y):.1%} of the rows", is_relabelled)


def _correlation_ratio(numbers: pd.Series, labels: pd.Series) -> float:
    return float(np.sqrt(numbers.groupby(labels).transform("mean").var() / numbers.var()))


def _terms_of_sum(numbers: pd.DataFrame, y: pd.Series) -> dict[str, float]:
    """The coefficient of each column, if they give the target exactly."""
    complete = numbers.dropna(axis=1)
    if not 0 < 2 * complete.shape[1] < len(y):
        return {}
    design, target = _standardized(complete.to_numpy()), _standardized(y.to_numpy()[:, None])[:, 0]
    weights = np.linalg.lstsq(design, target, rcond=None)[0]
    if np.linalg.norm(design @ weights - target) >= 1e-6:
        return {}
    return dict((weights * y.std() / complete.std())[np.abs(weights) > 1e-4])

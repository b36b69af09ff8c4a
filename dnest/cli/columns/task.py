"""Inferring the task from the target, and checking the target against it."""

import numpy as np
import pandas as pd

from dnest.cli.columns.names import words
from dnest.cli.study.schema import StudySpec, TaskName
from dnest.errors import InputError, some

_MOST_CODED_CLASSES = 10
_ROWS_PER_CODED_CLASS = 5
_MOST_CLASSES = 1_000
_CLASS_WORDS = {"class", "classes", "label", "category", "type", "species", "diagnosis"}
_COUNT_WORDS = {"count", "counts", "cnt", "n", "num", "freq", "claims", "visits", "events"}
_AMOUNT_WORDS = {"amount", "amt", "cost", "costs", "charges", "expenditure", "expenses", "incurred"}
_AMOUNT_WORDS |= {"loss", "losses", "paid", "severity", "spend", "spending"}
_MANY_ZEROS = 0.1  # as a share of the rows


def decide_task(y: pd.Series) -> TaskName:
    """Whole numbers with at most 10 distinct values are classes, unless they look like counts
    (many 0s, fewer 1s, fewer 2s). The column's name is a hint as well, and --task decides."""
    if y.dtype.kind not in "iuf" or (n_values := y.nunique()) == 2:
        return "classification"
    named = set(words(str(y.name)))
    if (y % 1 != 0).any():
        return _task_of_amounts(y, named) or "regression"
    if named & _COUNT_WORDS and y.min() >= 0 and not _is_too_large_for_counts(y):
        return "counts"
    rows_by_value = y.value_counts().sort_index()
    repeats = len(y) >= _ROWS_PER_CODED_CLASS * n_values
    # Counts and scores thin out towards their largest value; codes for classes do not.
    thins_out = rows_by_value.iloc[-1] < 0.1 * rows_by_value.max()
    if repeats and (named & _CLASS_WORDS or (n_values <= _MOST_CODED_CLASSES and not thins_out)):
        return "classification"
    is_skewed_from_zero = y.min() == 0 and y.skew() > 0.3
    if is_skewed_from_zero and not (named & _AMOUNT_WORDS or _is_too_large_for_counts(y)):
        return "counts"
    return _task_of_amounts(y, named) or ("counts" if is_skewed_from_zero else "regression")


def decide_task_per_exposure(y: pd.Series) -> TaskName:
    """With an exposure, the target is a count or else an amount."""
    if y.dtype.kind not in "iuf" or y.min() < 0:
        return "counts"  # whose check names the fault
    if (task := decide_task(y)) in ("tweedie", "gamma"):
        return task
    return "counts" if (y % 1 == 0).all() else "tweedie" if y.min() == 0 else "gamma"


def is_severity(study: StudySpec, y: pd.Series, exposure: pd.Series | None) -> bool:
    """Whether the size of claims is modelled, of which rows without any say nothing."""
    if y.dtype.kind not in "iuf":
        return False
    if study.task == "gamma" or "gamma" in map(str.lower, study.model):
        return True
    if study.task or exposure is None or exposure.dtype.kind not in "iuf":
        return False
    # The exposure is then the number of claims.
    is_count = (exposure % 1 == 0).all() and (exposure == 0).mean() >= _MANY_ZEROS
    most_have_amounts = (y[exposure > 0] != 0).mean() > 0.5  # some are closed without payment
    is_amount = most_have_amounts and decide_task(y) == "tweedie"
    return bool(is_count and is_amount and (y[exposure == 0] == 0).all())


def refuse_amounts_with_refunds(y: pd.Series) -> None:
    """A few values below 0 would turn a model of costs into least squares."""
    if y.dtype.kind not in "iuf" or (y == 0).mean() < _MANY_ZEROS:
        return
    if 0 < (n := (y < 0).sum()) <= 0.05 * (y > 0).sum() and decide_task(y[y >= 0]) == "tweedie":
        raise InputError(
            f"{y.name!r} looks like an amount, but {n:,} of its values are below 0, down to "
            f"{y.min():g}. For a Tweedie model, set such refunds to 0 or remove them. To keep "
            "them, give --task regression."
        )


def _task_of_amounts(y: pd.Series, named: set[str]) -> TaskName | None:
    """For a target that is never negative, but so skewed that least squares would say it is."""
    if y.min() < 0:
        return None
    if named & _AMOUNT_WORDS or (y == 0).mean() >= _MANY_ZEROS:
        is_amount = y.skew() > 0.5
    else:
        is_amount = y.skew() > 1.5 and y.std() > 0.75 * y.mean()
    return None if not is_amount else "tweedie" if y.min() == 0 else "gamma"


def _is_too_large_for_counts(y: pd.Series) -> bool:
    """Many zeros, and then hundreds: costs that were rounded."""
    return bool((y == 0).mean() >= _MANY_ZEROS and y[y > 0].median() >= 100)


def check_target(y: pd.Series) -> None:
    if y.dtype.kind in "mM":
        raise InputError(f"The target {y.name!r} holds dates. Give numbers or labels as --target.")
    if y.nunique() < 2:
        found = f"only the value {some(y[:1])}" if len(y) else "no values"
        raise InputError(f"The target {y.name!r} has {found}, so there is nothing to predict.")
    if y.dtype.kind == "f" and (infinite := np.isinf(y)).any():
        raise InputError(
            f"The target {y.name!r} is infinite in {infinite.sum():,} rows. Correct them, or "
            "leave them out with --missing inf."
        )


def as_target_of(task: TaskName, y: pd.Series) -> pd.Series:
    if task == "classification":
        return _labels(y)
    if y.dtype.kind not in "biuf":
        raise InputError(
            f"--task {task} needs numbers, but {y.name!r} holds {some(y.unique(), 3)}. If some of "
            "these mean that the value is missing, list them after --missing."
        )
    if task != "regression" and y.min() < 0:
        raise InputError(
            f"--task {task} needs numbers of 0 or more, but {y.name!r} goes down to {y.min():g}. "
            "Use --task regression, or --missing if that is a code."
        )
    return y.astype(int) if y.dtype.kind == "b" else y


def _labels(y: pd.Series) -> pd.Series:
    if (n_classes := y.nunique()) > min(_MOST_CLASSES, max(len(y) / 2, 2)):
        raise InputError(
            f"The target {y.name!r} has {n_classes:,} different values in {len(y):,} rows "
            f"({some(y[:3])}, ...), too many for classes: the limit is half the rows, and "
            f"{_MOST_CLASSES:,}. Check --target and --task."
        )
    if y.dtype.kind != "f":
        return y
    # A missing value makes floats of 0 and 1, and scikit-learn takes no fractions as labels.
    return y.astype(int) if (y % 1 == 0).all() else y.astype(str)


def describe_task(task: TaskName, y: pd.Series) -> str:
    if task != "classification":
        return f"{task}; {y.name!r} runs from {y.min():.6g} to {y.max():.6g}"
    rows = y.value_counts().sort_index()
    shown = ", ".join(f"{n:,} of {some([label])}" for label, n in rows.iloc[:6].items())
    more = ", ..." if len(rows) > 6 else ""
    return f"{task}; {y.name!r} has {len(rows):,} classes ({shown}{more})"

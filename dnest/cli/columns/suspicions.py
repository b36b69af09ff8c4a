"""Warnings of columns and rows that may make the estimate optimistic. None changes the study."""

from collections.abc import Iterator
from string import digits

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import evenly, numeric_blocks, text_columns
from dnest.cli.columns.names import names_an_id
from dnest.cli.columns.roles import ColumnRoles
from dnest.cli.columns.target_leaks import copies_of_target
from dnest.cli.columns.unusable import MANY_VALUES, is_identifier
from dnest.cli.study.schema import TaskName
from dnest.errors import some
from dnest.views.words import counted

_CODES_FOR_MISSING = (-9, -99, -200, -999, -9999, 999, 9999, 99999)
_COMPARED_FIRST = 100  # columns


def find_suspicions(columns: ColumnRoles, y: pd.Series, task: TaskName, told: str) -> list[str]:
    """`told` is what the reader has said already."""
    return [
        *_codes_for_missing(columns, told),
        *copies_of_target(columns.X, y, task == "classification"),
        *_namesakes(columns.X, str(y.name)),
        *_subjects(columns),
        *_duplicates(columns, y),
        *_unused_dates(columns),
    ]


def _codes_for_missing(columns: ColumnRoles, told: str) -> Iterator[str]:
    suspects: dict[int, list[str]] = {}
    for part in (columns.frame[columns.roles["target"]], columns.X):
        for names, values in numeric_blocks(part):
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            for code in _CODES_FOR_MISSING:
                at = np.flatnonzero((low if code < 0 else high).astype(float) == code)
                if found := names[at[_stands_apart(values[:, at], code)]].tolist():
                    suspects.setdefault(code, []).extend(found)
    for code, found in suspects.items():
        if (advice := f"give --missing={code}.") not in told:
            yield (
                f"{code} lies far from the other values of {some(found, 3)}. If it marks a "
                f"missing value, {advice}"
            )


def _stands_apart(values: np.ndarray, code: int) -> np.ndarray:
    is_code = values == code
    others = np.where(is_code, np.nan, values)
    apart = np.fmax.reduce(others / code) < 0.25
    return np.asarray(apart & (is_code.sum(axis=0) >= 2))


def _namesakes(X: pd.DataFrame, target: str) -> Iterator[str]:
    """`yield_2` beside the target `yield_1`. Many such are only a way of numbering columns."""
    stem = target.rstrip(digits)
    found = [name for name in X.columns.tolist() if name.rstrip(digits) == stem]
    if stem != target and 0 < len(found) < X.shape[1] / 2:
        yield (
            f"Some features are named like the target ({some(found)}). If they are further "
            "outcomes, leave them out with --drop."
        )


def _subjects(columns: ColumnRoles) -> Iterator[str]:
    frame, roles = columns.frame, columns.roles
    used = {name for role, names in roles.items() if role != "id" for name in names}
    apart = _kept_together_by(columns)
    text = set(text_columns(frame))
    for name in frame.columns.tolist():
        is_id = name in roles.get("id", ()) and len(roles["id"]) == 1
        if name in used or not (is_id or name in text or names_an_id(name)):
            continue
        column = frame[name]
        if not (is_id or is_identifier(column) or (name in text and _holds_codes(column))):
            continue
        spread = apart.groupby(column).nunique()
        if n := int((spread > 1).sum()):
            yield (
                f"{name!r} looks like a subject id, and the folds can part the rows of {n:,} of "
                f"its {len(spread):,} values, so a model may be tested on subjects that it knows. "
                f"To assess it on new ones, give --groups {name!r}."
            )


def _kept_together_by(columns: ColumnRoles) -> pd.Series:
    """Rows with the same value here are never on both sides of an outer split."""
    for role in ("groups", "fold_ids"):
        if role in columns.roles:
            return columns.of(role)
    return columns.frame.index.to_series()


def _holds_codes(column: pd.Series) -> bool:
    """Such as P001, P002, ..."""
    labels = pd.Series(column.dropna().unique()).astype(str)
    return len(labels) >= MANY_VALUES and bool(labels.str.fullmatch(r"\D{1,12}\d+").all())


def _duplicates(columns: ColumnRoles, y: pd.Series) -> Iterator[str]:
    if "time" in columns.roles:
        return  # rows of equal time are never parted, and others are no duplicates
    X = columns.X
    others = [columns.of(role) for role in ("weights", "exposure") if role in columns.roles]
    compared = [y, *others, *(X.iloc[:, i] for i in evenly(X.shape[1], _COMPARED_FIRST))]
    hashes = [pd.util.hash_pandas_object(column, index=False).to_numpy() for column in compared]
    rows = pd.Series(_combined(hashes), index=X.index)
    if not (twins := rows.duplicated(keep=False)).any():
        return
    rows = rows[twins]
    if X.shape[1] > _COMPARED_FIRST:
        for _, values in numeric_blocks(X[twins]):
            rows += np.array([hash(row.tobytes()) for row in values]).astype(np.uint64)
    n = int((_kept_together_by(columns)[twins].groupby(rows).nunique() - 1).sum())
    # A few columns of few values give equal rows by chance, as shuffling each column shows.
    rng = np.random.default_rng(0)
    by_chance = pd.Series(_combined([rng.permutation(one) for one in hashes])).duplicated().sum()
    if n > 3 * by_chance:
        yield (
            f"{counted(n, 'duplicate row')} (equal in the target and every feature) can fall in "
            "another fold than the original. If they are the same record, remove them, or keep "
            "them together with --groups."
        )


def _combined(hashes: list[np.ndarray]) -> np.ndarray:
    total = np.zeros_like(hashes[0])
    for one in hashes:
        total = total * np.uint64(1_000_003) + one
    return total


def _unused_dates(columns: ColumnRoles) -> Iterator[str]:
    dates = [name for name, reason in columns.left_out.items() if reason == "dates"]
    if dates and not columns.roles.keys() & {"time", "groups", "fold_ids"}:
        yield (
            f"The folds ignore the dates in {some(dates, 3)}. If the model is to predict later "
            "rows from earlier ones, give --time."
        )

"""New rows, brought into the form that a model was trained on."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dnest.cli.columns.blocks import of_kind
from dnest.cli.columns.names import ColumnFinder
from dnest.cli.output.console import say
from dnest.data.files import as_categories, name_key
from dnest.errors import InputError, some, suggest
from dnest.views.words import counted


def align_features(
    frame: pd.DataFrame, finder: ColumnFinder, record: Mapping[str, Any]
) -> pd.DataFrame:
    features, labels, dates = record["facts"]["features"], record["labels"], record["dates"]
    found = {name: finder.find(name) for name in features}
    if absent := [name for name, column in found.items() if column is None]:
        spare = frame.columns.difference(list(filter(None, found.values())))
        hint = suggest(absent[0], spare)
        raise InputError(
            f"The new data lacks {counted(len(absent), 'feature')} of the model: {some(absent)}. "
            + (hint if hint.startswith("Did") else "An empty column stands for unknown values.")
        )
    X = frame[list(found.values())].set_axis(features, axis=1)
    numbers, moments = set(of_kind(X, "biuf")), set(of_kind(X, "mM"))
    for name in features:
        if name in labels:
            X[name] = _spelt_as(labels[name], X[name])
        elif name in dates and X[name].isna().all():
            X[name] = pd.Series(pd.NaT, index=X.index, dtype="datetime64[us]")
        elif name in dates and name not in moments:
            raise _changed("dates", X[name].dropna())
        elif name not in dates and name not in numbers:
            X[name] = _as_numbers(X[name])
    return as_categories(X, record["categories"])


def _as_numbers(column: pd.Series) -> pd.Series:
    """Parquet can hold numbers as categories, which are read as labels."""
    numbers = pd.to_numeric(column.astype(str), errors="coerce")
    if (unread := numbers.isna() & column.notna()).any():
        raise _changed("numbers", column[unread])
    return numbers


def _changed(kind: str, values: pd.Series) -> InputError:
    return InputError(
        f"{values.name!r} held {kind} in training, but the new data has "
        f"{some(values.astype(str).unique(), 3)}. Correct it, or list what means missing after "
        "--missing."
    )


def _spelt_as(known: list[str], column: pd.Series) -> pd.Series:
    exact, by_key = set(known), {name_key(label): label for label in known}
    # A code with gaps beside it is often written as a float.
    by_key = {f"{label}.0": label for label in known if label.lstrip("-").isdecimal()} | by_key
    spelling = {
        label: label if label in exact else by_key.get(name_key(label), label)
        for label in column.dropna().unique()
    }
    column = column.map(spelling).astype(column.dtype)
    if unseen := [label for label in spelling.values() if label not in exact]:
        say(
            f"{column.name!r} has categories that training lacked, in "
            f"{counted(column.isin(unseen).sum(), 'row')}: {some(unseen)}."
        )
    return column

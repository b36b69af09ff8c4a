"""New rows, brought into the form that a model was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

import dnest
from dnest.cli.columns.alleles import recounted, with_raw_headings
from dnest.cli.columns.blocks import of_kind
from dnest.cli.columns.names import ColumnFinder
from dnest.cli.output.console import say
from dnest.cli.study.schema import Read, flag_for, validated
from dnest.cli.study.sources import Sources
from dnest.data.files import Table, as_categories, name_key, read_table, with_markers
from dnest.errors import InputError, some, suggest
from dnest.results.new_data.marker_checks import MARKERS, Coverage
from dnest.views.words import counted

_UNKNOWN_VALUES = "For unknown values, add an empty column and name it after --accept-column."


@dataclass(frozen=True, eq=False)
class NewRows:
    table: Table
    finder: ColumnFinder
    X: Any  # a frame, or `Genotypes` if both the run's and the new ones are on disk
    accepted: list[str]  # the features that --accept-column names
    recounted: list[str]  # markers in the frame, which have had their own checks
    coverage: Coverage | None  # of those

    @property
    def unchecked(self) -> list[str]:
        return [*self.accepted, *self.recounted]


def read_new_rows(
    result: dnest.Result, record: Mapping[str, Any], options: Mapping[str, Any], **outcome: str
) -> NewRows:
    """`outcome` names the target under `text` or `codes`, as it must be read."""
    facts, data = record["facts"], Sources.of(options["data"])
    features, on_disk = facts["features"], facts.get("n_markers_on_disk", 0)
    others = [name for name in features[: len(features) - on_disk] if name not in record["alleles"]]
    has_markers = len(others) < len(features)
    # In PLINK's coding of cases and controls, 0 is unknown.
    status = list(outcome.values()) if result.record.classes == [1, 2] else []
    table = _read(data, record, options, others, outcome, status)
    if not has_markers:
        table = with_raw_headings(with_markers(table), features)
    for note in table.notes:
        say(note)
    finder = ColumnFinder(table.frame.columns.tolist(), data.name, table.copies)
    X = _align_features(table.frame, finder, record, others)
    known = ColumnFinder([*others, MARKERS] if has_markers else others, "the model")
    accepted = known.several(options.get("accept_column", ()), "--accept-column")
    if not has_markers:
        return NewRows(table, finder, X, accepted, [], None)
    if on_disk and table.on_disk is not None:
        return NewRows(table, finder, table.on_disk.with_table(X), accepted, [], None)
    counts, coverage = recounted(result, record["alleles"], table, accepted)
    X = pd.concat([X, counts], axis=1)
    profiled = counts.columns.intersection(result.profile.get("feature", [])).tolist()
    accepted = [name for name in accepted if name != MARKERS]
    return NewRows(table, finder, X if on_disk else X[features], accepted, profiled, coverage)


def _read(
    data: Sources,
    record: Mapping[str, Any],
    options: Mapping[str, Any],
    features: list[str],
    outcome: Mapping[str, str],
    status: list[str],
) -> Table:
    """Values mean what they meant in training; the file's layout is its own."""
    facts, flags = record["facts"], {k: v for k, v in options.items() if k in Read.model_fields}
    ids = {*options.get("id", facts["roles"].get("id", ()))} - set(features)
    entries = record["read"] | flags
    for key in ("missing", "text", "codes"):
        entries[key] = [*(record["read"].get(key) or ()), *flags.get(key, ())]
    entries["text"] += [*record["labels"], *ids]  # so that 007 stays 007
    # In a few rows, every value of a partly labelled number may have a label.
    entries["codes"] += [name for name in features if name not in record["labels"]]
    for key, name in outcome.items():
        entries[key].append(name)
    reading = validated(Read, entries, flag_for).options()
    table = read_table(data, reading, facts["features"], status=status, markers=False)
    # The run's columns need not all be here, and the user did not name them.
    unasked = tuple(f"--{key} names" for key in ("text", "codes") if key not in flags)
    return replace(table, notes=[note for note in table.notes if not note.startswith(unasked)])


def _align_features(
    frame: pd.DataFrame, finder: ColumnFinder, record: Mapping[str, Any], features: list[str]
) -> pd.DataFrame:
    labels, dates = record["labels"], record["dates"]
    found = {name: finder.find(name) for name in features}
    if absent := [name for name, column in found.items() if column is None]:
        spare = frame.columns.difference(list(filter(None, found.values())))
        hint = suggest(absent[0], spare)
        raise InputError(
            f"The new data lacks {counted(len(absent), 'feature')} of the model: {some(absent)}. "
            + (hint if hint.startswith("Did") else _UNKNOWN_VALUES)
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

"""All checks of a table, and the stop for those that find an evident fault."""

from collections.abc import Iterator, Sequence
from shlex import quote
from string import digits

import pandas as pd

from dnest.cli.columns.checks.missing_codes import codes_for_missing
from dnest.cli.columns.checks.related_rows import duplicates, parted_subjects
from dnest.cli.columns.checks.stray_values import stray_values
from dnest.cli.columns.checks.suspicion import Suspicion
from dnest.cli.columns.checks.target_leaks import copies_of_target
from dnest.cli.columns.roles import ColumnRoles
from dnest.cli.study.schema import StudySpec, TaskName
from dnest.errors import InputError, some


def find_suspicions(
    study: StudySpec, columns: ColumnRoles, y: pd.Series, task: TaskName
) -> list[Suspicion]:
    found = list(
        codes_for_missing([columns.frame[columns.roles["target"]], columns.X], study.not_missing)
    )
    if not found:  # or the same code would be named twice
        found += stray_values(columns.X, study.not_missing)
    # A code that the target shares with a feature would make that feature look like a copy.
    if columns.X.shape[1] and not any(one.evident for one in found):
        found += copies_of_target(columns.X, y, task == "classification", columns.kept)
    found += _namesakes(columns, str(y.name))
    found += _batches_as_numbers(columns)
    if not study.independent_rows:
        found += [*parted_subjects(columns), *duplicates(columns, y), *_unused_dates(columns)]
    return found


def stop_if_evident(suspicions: Sequence[Suspicion]) -> None:
    texts = [one.text for one in suspicions if one.evident]
    if len(texts) > 1:
        raise InputError(
            f"{len(texts)} things would make the estimate wrong.\n- " + "\n- ".join(texts)
        )
    if texts:
        raise InputError(texts[0])


def _namesakes(columns: ColumnRoles, target: str) -> Iterator[Suspicion]:
    """`yield_2` beside the target `yield_1`. Many such are only a way of numbering columns."""
    stem, names = target.rstrip(digits), columns.X.columns.tolist()
    found = [name for name in names if name.rstrip(digits) == stem and name not in columns.kept]
    if stem != target and 0 < len(found) < len(names) / 2:
        yield Suspicion(
            f"Some features are named like the target ({some(found)}). If they are further "
            "outcomes, leave them out with --drop."
        )


def _batches_as_numbers(columns: ColumnRoles) -> Iterator[Suspicion]:
    for name, one in columns.identifiers.items():
        column = columns.X.get(name) if one.kind == "batch" else None
        if column is not None and column.dtype.kind in "iuf" and column.nunique() > 2:
            yield Suspicion(
                f"{name!r} looks like a batch, but is used as a quantity. To give each batch its "
                f"own effect, give --text {quote(name)}."
            )


def _unused_dates(columns: ColumnRoles) -> Iterator[Suspicion]:
    dates = [name for name, reason in columns.left_out.items() if reason == "dates"]
    if dates and not columns.roles.keys() & {"time", "groups", "fold_ids"}:
        yield Suspicion(
            f"The folds ignore the dates in {some(dates, 3)}. If the model is to predict later "
            "rows from earlier ones, give --time."
        )

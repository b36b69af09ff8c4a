"""The columns of --by, for the rows of a saved run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import dnest
from dnest.cli.columns.names import ColumnFinder
from dnest.cli.output.console import say
from dnest.cli.study.file import study_from
from dnest.cli.study.schema import Read, flag_for, validated
from dnest.data.files import read_table
from dnest.runtime.seals import is_sealed
from dnest.stats.digests import digest_of_features


def read_subgroups(
    result: dnest.Result, record: Mapping[str, Any], options: Mapping[str, Any]
) -> pd.DataFrame:
    """A run keeps no features, so its table is read again."""
    path, read = _source(options["folder"], record, options)
    table = read_table(path, read.options())
    frame = table.frame
    finder = ColumnFinder(frame.columns.tolist(), path.name, table.copies)
    columns = finder.several(options["by"], "--by")
    facts = record.get("facts", {})
    if facts and facts["target"] in frame:
        frame = frame[frame[facts["target"]].notna()]
    elif facts and facts["n_rows_without_target"] and len(frame) != facts["n_rows"]:
        raise dnest.InputError(
            f"The run left out rows that lack {facts['target']!r}, so {path.name} needs that "
            "column too. Add it."
        )
    if len(frame) != result.record.n_rows:
        raise dnest.InputError(
            f"{path.name} has {len(frame):,} rows to score, but the run had "
            f"{result.record.n_rows:,}. Give the table that was run as --data."
        )
    has_features = facts and set(facts["features"]) <= set(frame.columns.tolist())
    if has_features and digest_of_features(frame[facts["features"]]) != result.record.digests["X"]:
        raise dnest.InputError(
            f"The features in {path.name} are not those of the run: values or the order of the "
            "rows have changed. Give the table that was run as --data."
        )
    if facts and not has_features:
        _check_order(frame, result, facts, path)
    return frame[columns].reset_index(drop=True)


def _check_order(
    frame: pd.DataFrame, result: dnest.Result, facts: Mapping[str, Any], path: Path
) -> None:
    """Without the features, the target can still show that the rows are in another order."""
    if facts["target"] not in frame or "exposure" in facts["roles"]:
        say(f"Warning: the rows of {path.name} are taken to be in the order of the run's.")
        return
    given = frame[facts["target"]].iloc[result.predictions["row"]]
    targets = given, result.predictions["y_true"]
    numeric = all(target.dtype.kind in "fiu" for target in targets)
    if not np.array_equal(*(pd.factorize(target, sort=numeric)[0] for target in targets)):
        raise dnest.InputError(
            f"{facts['target']!r} in {path.name} is not that of the run: values or the order of "
            "the rows have changed. Give the table that was run as --data."
        )


def _source(
    folder: Path, record: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[Path, Read]:
    flags = {key: value for key, value in options.items() if key in Read.model_fields}
    if "data" in options:
        entries = record.get("read", {}) | flags
        return options["data"], validated(Read, entries, flag_for)
    # The user's own study files may lie beside dnest's, and may name other tables.
    written = list(filter(is_sealed, sorted(folder.glob("study*.yaml"))))
    written = written or sorted(folder.glob("study.yaml"))
    if not record or not written:
        raise dnest.InputError(
            f"{folder} does not say which table it was run on. Give --data, a table with the "
            "columns of --by and a row for each row of the run."
        )
    study = study_from(str(written[0]), flags)
    if not (study.data.exists() or Path(f"{study.data}.bed").exists()):
        raise dnest.InputError(f"The run's table is no longer at {study.data}. Give it as --data.")
    return study.data, study.read

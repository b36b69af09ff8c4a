"""The columns of --by, for the rows of a saved run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import dnest
from dnest.cli.columns.names import ColumnFinder
from dnest.cli.output.console import say
from dnest.cli.study.file import study_from
from dnest.cli.study.schema import Read, flag_for, validated
from dnest.cli.study.sources import Sources
from dnest.data.files import read_table, with_markers
from dnest.data.genotypes.paths import calls_file
from dnest.data.rows import Array
from dnest.errors import some
from dnest.runtime.seals import is_sealed
from dnest.stats.digests import digest_of_features

_IIDS = ("IID", "#IID")


def read_subgroups(
    result: dnest.Result, record: Mapping[str, Any], options: Mapping[str, Any]
) -> pd.DataFrame:
    """A run keeps no features, so its table is read again."""
    path, read = _source(options["folder"], record, options)
    facts = record.get("facts", {})
    reading = read.options()
    status = [facts["target"]] if facts and result.record.classes == [1, 2] else []
    by_id = facts and facts["roles"].get("id") == ["IID"]
    if by_id:
        reading = replace(reading, text=(*(reading.text or ()), *_IIDS))
    table = read_table(path, reading, status=status, markers=False)
    if table.on_disk is not None and table.on_disk.columns.isin(options["by"]).any():
        table = with_markers(table)
    frame = table.frame
    finder = ColumnFinder(frame.columns.tolist(), path.name, table.copies)
    columns = finder.several(options["by"], "--by")
    if by_id and (at := _rows_by_id(frame, result, path)) is not None:
        return frame[columns].reset_index(drop=True).reindex(at).reset_index(drop=True)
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


def _rows_by_id(frame: pd.DataFrame, result: dnest.Result, path: Sources) -> Array | None:
    """For each row of the run its row in `frame`, or -1. None if IIDs cannot tell."""
    name = next((name for name in _IIDS if name in frame), None)
    ids = result.predictions.drop_duplicates("row").sort_values("row")["id"].astype(str)
    if name is None or not frame[name].is_unique or ids.nunique() < result.record.n_rows:
        return None
    at = pd.Index(frame[name].astype(str)).get_indexer(pd.Index(ids))
    if (at < 0).all():
        raise dnest.InputError(f"{path.name} has none of the run's people, {some(ids, 3)}.")
    if (at < 0).any():
        say(f"Warning: {path.name} lacks {(at < 0).sum():,} of the run's people.")
    return at


def _check_order(
    frame: pd.DataFrame, result: dnest.Result, facts: Mapping[str, Any], path: Sources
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
) -> tuple[Sources, Read]:
    flags = {key: value for key, value in options.items() if key in Read.model_fields}
    if "data" in options:
        entries = record.get("read", {}) | flags
        return Sources.of(options["data"]), validated(Read, entries, flag_for)
    # The user's own study files may lie beside dnest's, and may name other tables.
    written = list(filter(is_sealed, sorted(folder.glob("study*.yaml"))))
    written = written or sorted(folder.glob("study.yaml"))
    if not record or not written:
        raise dnest.InputError(
            f"{folder} does not say which table it was run on. Give --data, a table with the "
            "columns of --by and a row for each row of the run."
        )
    study = study_from(str(written[0]), flags)
    if not ((first := study.data[0]).exists() or calls_file(first) not in (None, first)):
        raise dnest.InputError(f"The run's table is no longer at {first}. Give it as --data.")
    return study.data, study.read

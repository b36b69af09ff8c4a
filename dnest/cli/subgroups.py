"""The columns of --by, for the rows of a saved run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import dnest
from dnest.cli.folder import read_record
from dnest.cli.names import Header
from dnest.cli.study import Read, flag_for, validated
from dnest.cli.study_file import study_from
from dnest.data.files import read_table
from dnest.stats.digests import digest_of_features


def read_subgroups(folder: Path, result: dnest.Result, options: Mapping[str, Any]) -> pd.DataFrame:
    """A run keeps no features, so its table is read again."""
    record = read_record(folder)
    path, read = _source(folder, record, options)
    frame = read_table(path, read.reading()).frame
    columns = Header(frame.columns.tolist(), path.name).several(options["by"], "--by")
    facts = record["facts"] if record else {}
    if facts and facts["target"] in frame:
        frame = frame[frame[facts["target"]].notna()]
    elif facts and facts["n_rows_without_target"] and len(frame) != facts["n_rows"]:
        raise dnest.InputError(
            f"The run left out rows that lack {facts['target']!r}, so {path.name} needs that "
            "column too. Add it."
        )
    if len(frame) != result.about["n_rows"]:
        raise dnest.InputError(
            f"{path.name} has {len(frame):,} rows to score, but the run had "
            f"{result.about['n_rows']:,}. Give the table that was run as --data."
        )
    has_features = facts and set(facts["features"]) <= set(frame.columns.tolist())
    if (
        has_features
        and digest_of_features(frame[facts["features"]]) != result.about["digests"]["X"]
    ):
        raise dnest.InputError(
            f"The features in {path.name} are not those of the run: values or the order of the "
            "rows have changed. Give the table that was run as --data."
        )
    return frame[columns].reset_index(drop=True)


def _source(
    folder: Path, record: Mapping[str, Any] | None, options: Mapping[str, Any]
) -> tuple[Path, Read]:
    flags = {key: value for key, value in options.items() if key in Read.model_fields}
    if "data" in options:
        entries = (record["read"] if record else {}) | flags
        return Path(options["data"]).expanduser(), validated(Read, entries, flag_for)
    # Where the user had a study.yaml of their own, dnest's is a later one.
    written = sorted(folder.glob("study-[0-9]*.yaml")) or sorted(folder.glob("study.yaml"))
    if record is None or not written:
        raise dnest.InputError(
            f"{folder} does not say which table it was run on. Give --data, a table with the "
            "columns of --by and a row for each row of the run."
        )
    study = study_from(str(written[-1]), flags)
    if not (study.data.exists() or Path(f"{study.data}.bed").exists()):
        raise dnest.InputError(f"The run's table is no longer at {study.data}. Give it as --data.")
    return study.data, study.read

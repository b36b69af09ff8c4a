"""`dnest rescore`: other metrics of a saved run, also by subgroup, without fitting."""

from typing import Any

import pandas as pd

import dnest
from dnest.cli.columns.subgroups import read_subgroups
from dnest.cli.output.answers import as_json
from dnest.cli.output.folder import open_run
from dnest.cli.output.listing import listing
from dnest.cli.study.procedure import metrics_asked
from dnest.errors import Message


def execute(options: dict[str, Any]) -> str:
    result, record = open_run(options["folder"])
    if "data" in options and "by" not in options:
        raise dnest.InputError("--data is only read for the columns of --by. Give --by too.")
    by = read_subgroups(result, record, options) if "by" in options else None
    try:
        table = result.rescore(metrics_asked(result, options), by)
    except dnest.InputError as error:
        raise dnest.InputError(Message(error).naming("scoring", "--scoring")) from error
    table = table.reset_index() if by is None else table
    if options.get("json"):
        rows = table.astype(object).where(table.notna(), None)
        return as_json({"metrics": rows.to_dict("records")})
    if by is None:
        return listing(table.drop(columns=["combined", "interval"]))
    labels = {name: _labels(table[name]) for name in table.columns[: by.shape[1]]}
    return listing(table.assign(**labels).drop(columns="interval"))


def _labels(column: pd.Series) -> pd.Series:
    """Unlike scores, these are not rounded."""
    whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
    text = column.astype(object).map("{:.0f}".format if whole else str, na_action="ignore")
    return text.fillna("(missing)")

"""The page's tables, as text."""

import numbers
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype

from dnest.errors import InputError
from dnest.results.finished import FinishedRun, fold_columns
from dnest.views.words import digits_for, number, settings, shortened, span

_MOST_ROWS = 200
_HEADINGS = {
    "p_value": "p-value",
    "n_train": "trained on",
    "n_test": "held out",
    "n": "rows",
    "n_folds": "folds",
    "direction": "better",
    "covariates_only": "covariates alone",
}
_INTERVAL = "95% interval"


class TextTable(NamedTuple):
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    left_out: int


def metrics(result: FinishedRun) -> TextTable:
    table = result.metrics
    shown = table[["estimate", "low", "high"]].assign(
        baseline=result.baseline.estimate,
        **{"fold mean": table.fold_mean, "fold sd": table.fold_sd, "better": table.direction},
        combined=table.combined,
    )
    if shown.baseline.isna().all():
        shown = shown.drop(columns="baseline")
    return as_text(shown.rename_axis("metric").reset_index())


def folds(result: FinishedRun, most: int = 50) -> TextTable:
    table = result.folds
    winners = [shortened(settings(params), 300) for params in table.params[:most]]
    shown = table[fold_columns(table, "inner_score")][:most].assign(winner=winners)
    shown = shown.rename(columns={"score": "outer score", "inner_score": "inner score"})
    return as_text(shown)._replace(left_out=len(table) - len(shown))


def comparison(table: Any) -> TextTable | None:
    needed = ["difference", "low", "high", "p_value"]
    return _given(table, "comparison", "dnest.compare(a, b)", needed)


def directions(result: FinishedRun, compared: pd.DataFrame | None) -> str:
    known = result.metrics.direction
    names = [] if compared is None else dict.fromkeys(compared.get("metric", []))
    return " ".join(
        f"A {'positive' if known[name] == 'higher' else 'negative'} difference in {name} favours "
        "the first."
        for name in names
        if name in known
    )


def subgroups(table: Any) -> TextTable | None:
    return _given(table, "subgroups", "result.rescore(by=...)", ["estimate", "low", "high"])


def _given(table: Any, argument: str, source: str, needed: list[str]) -> TextTable | None:
    if table is None:
        return None
    if not isinstance(table, pd.DataFrame) or not set(needed) <= set(table.columns):
        is_table = isinstance(table, pd.DataFrame)
        received = f"the columns {list(table)}" if is_table else f"a {type(table).__name__}"
        raise InputError(
            f"{argument} must be the table that {source} gives, with the columns "
            f"{', '.join(needed)}; received {received:.200}."
        )
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    # Columns before the metric are labels, such as postcodes, and must not be rounded.
    keys = table.columns[: table.columns.get_loc("metric")] if "metric" in table else []
    table = table.copy()
    for key in keys:
        table[key] = ["(missing)" if pd.isna(name) is True else str(name) for name in table[key]]
    return as_text(table.drop(columns=["interval", "combined", "fold_sd"], errors="ignore"))


def as_text(whole: pd.DataFrame) -> TextTable:
    table = whole.iloc[:_MOST_ROWS]
    columns = {name: [_cell(value) for value in table[name]] for name in table if name != "high"}
    if "low" in table:
        bounds = list(zip(table["low"].astype(float), table["high"].astype(float), strict=True))
        digits = [digits_for(low, high) for low, high in bounds]
        columns["low"] = [span(low, high) if low < high else "–" for low, high in bounds]
        if "estimate" in table:
            columns["estimate"] = list(map(_cell, table["estimate"], digits))
    if "difference_low" in table:
        ends = zip(table["difference_low"], table["difference_high"], strict=True)
        del columns["difference_low"], columns["difference_high"]
        columns["difference"] = [
            f"{text} ({span(low, high)})" if low < high else text
            for text, (low, high) in zip(columns["difference"], ends, strict=True)
        ]
    if "p_value" in table:
        columns["p_value"] = ["< 0.0001" if p < 1e-4 else _cell(p, 2) for p in table["p_value"]]
    return TextTable(
        headings=[_INTERVAL if name == "low" else _HEADINGS.get(name, name) for name in columns],
        numeric=[is_numeric_dtype(table[name].infer_objects()) for name in columns],
        rows=[list(row) for row in zip(*columns.values(), strict=True)],
        left_out=len(whole) - len(table),
    )


def _cell(value: Any, digits: int = 4) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, float):
        return number(value, digits)
    return f"{value:,}" if isinstance(value, numbers.Integral) and value > 9999 else str(value)  # type: ignore[operator]

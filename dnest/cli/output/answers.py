"""Results in the forms that leave the command: text, JSON and CSV."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import dnest
from dnest.cli.columns.blocks import text_columns
from dnest.cli.output.wording import in_flags
from dnest.results.finished import first_metric, mean_importance
from dnest.views.summary import notes_on_fits, summarize

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def result_as_json(result: dnest.Result, facts: Mapping[str, Any]) -> str:
    low, high = result.interval
    headline = {"metric": result.metrics.index[0], "estimate": result.estimate}
    return as_json(
        {"task": None, **headline, "low": low, "high": high, "n_rows": result.record.n_rows}
        | {"features": None, **facts}
        | {
            "metrics": result.metrics.to_dict("index"),
            "folds": result.folds.to_dict("records"),
            "positive": result.record.positive,
            "final_params": result.final_params,
            "final_threshold": result.record.final_threshold,
            "baseline": result.baseline.to_dict("index"),
            "covariates_only": _covariates_only(result),
            "permutation_test": result.record.permutation_test,
            "importance": mean_importance(result).to_dict(),
            "stability": result.stability,
            "accepted_changes": result.record.accepted_changes,
            "n_failed_fits": len(result.failures),
        }
    )


def _covariates_only(result: dnest.Result) -> dict[str, Any] | None:
    """The first metric's figures, and under "metrics" those of each."""
    by_metric = result.record.covariates_only
    return {**by_metric[first_metric(result)], "metrics": by_metric} if by_metric else None


def result_as_text(result: dnest.Result) -> str:
    return summarize(result, [in_flags(note) for note in notes_on_fits(result)])


def as_json(entries: Mapping[str, Any]) -> str:
    return json.dumps(_plain(entries), allow_nan=False)


def _plain(value: Any) -> Any:
    """What is not finite becomes null, and an object its description."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else " ".join(repr(value).split())


def as_csv(table: pd.DataFrame) -> str:
    table = table.assign(**{name: table[name].map(_inert) for name in text_columns(table)})
    text: str = table.rename(columns=_inert).to_csv(index=False, lineterminator="\n")
    return text


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell

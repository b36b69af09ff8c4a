"""The inner scores as a function of the parameters, for the tuning plots and the checks."""

import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dnest.results.finished import FinishedRun
from dnest.results.tagged_json import Described
from dnest.views.words import shown

SPLIT = ["repeat", "fold"]


def is_number(value: Any) -> bool:
    """Whether it has a place on a numeric axis."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return real and abs(value) < float("inf")


def level(value: Any) -> Hashable:
    """A key that is equal for equal values, even those that cannot be hashed or compared."""
    return float(value) if is_number(value) else shown(value)


@dataclass(frozen=True, eq=False)
class Subgrid:
    """Candidates that set the same parameters of the same steps."""

    params: dict[int, Mapping[str, Any]]

    @cached_property
    def levels(self) -> pd.DataFrame:
        """A row for each candidate, and a column for each parameter."""
        names = next(iter(self.params.values()))
        columns = {name: [level(one[name]) for one in self.params.values()] for name in names}
        return pd.DataFrame(columns, index=list(self.params))

    @cached_property
    def varied(self) -> list[str]:
        return [name for name in self.levels if self.levels[name].nunique() > 1]

    @property
    def fixed(self) -> dict[str, Any]:
        first = next(iter(self.params.values()))
        return {name: value for name, value in first.items() if name not in self.varied}

    def is_numeric(self, name: str) -> bool:
        return bool(self.levels[name].dtype == float)

    def values(self, name: str) -> list[Any]:
        """The distinct levels: numbers in rising order, then the rest in the order given."""
        distinct = self.levels[name].unique().tolist()
        return sorted(filter(is_number, distinct)) + [v for v in distinct if not is_number(v)]


def subgrids(result: FinishedRun) -> list[Subgrid]:
    """The candidates by the parameters that they set. Subgrids with more wins come first."""
    found: dict[Hashable, dict[int, Mapping[str, Any]]] = {}
    steps_of: dict[tuple[str, ...], list[str]] = {}
    texts: dict[int, str] = {}  # an estimator's repr is slow, and one object serves many
    table = result.candidates
    for candidate, params in enumerate(table.params):
        names = tuple(sorted(params))
        if names not in steps_of:
            steps_of[names] = [n for n in names if any(m.startswith(f"{n}__") for m in names)]
        params = {name: _described(value, texts) for name, value in params.items()}
        steps = tuple(level(params[name]) for name in steps_of[names])
        found.setdefault((names, steps), {})[candidate] = params
    wins = table.wins.tolist()
    return sorted(map(Subgrid, found.values()), key=lambda one: -sum(wins[c] for c in one.params))


def _described(value: Any, texts: dict[int, str]) -> Any:
    if not hasattr(value, "get_params"):
        return value
    if id(value) not in texts:
        texts[id(value)] = Described(shown(value))
    return texts[id(value)]


def mean_scores(result: FinishedRun) -> pd.DataFrame:
    """score and se over the inner folds, for each outer split, candidate and round.

    A candidate has no row where it failed, since its remaining folds may be the easy ones.
    """
    inner = result.inner
    keys = [*SPLIT, "candidate", *(name for name in ("round", "resources") if name in inner)]
    scores = inner.score.where(np.isfinite(inner.score))
    groups = scores.groupby([inner[key] for key in keys], dropna=False)
    table = groups.agg(score="mean", se="sem").dropna(subset="score").reset_index()
    failed = result.failures[keys[:3]].dropna().astype("int64")
    if failed.empty:
        return table
    return table[~pd.MultiIndex.from_frame(table[keys[:3]]).isin(pd.MultiIndex.from_frame(failed))]


def comparable_scores(result: FinishedRun) -> pd.DataFrame:
    """One row for each outer split and candidate. Of halving, only the first round."""
    table = mean_scores(result)
    if "round" not in table:
        return table
    if result.record.search_kind == "halving":
        table = table[table["round"] == table["round"].min()]
    return table.drop_duplicates([*SPLIT, "candidate"])

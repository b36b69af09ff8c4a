"""Paired comparisons of procedures that were run on the same rows and outer folds."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dnest.api.result import Result, load
from dnest.errors import InputError
from dnest.results.pairing import refuse_unpaired, score_alike
from dnest.results.rescorer import Rescorer
from dnest.stats.differences import Difference, holm, paired


def compare(
    *runs: Any, metric: Any = None, same_features: bool = True, **named: Any
) -> pd.DataFrame:
    """The paired difference between each two runs, with its interval and p-value.

    Picking the better run by this table and reporting its score is selection on the outer folds,
    which flatters it. To choose between procedures, put them all in one grid.

    Parameters
    ----------
    *runs, **named : Result or folder
        Two or more, by position, by keyword, or as one list or dict.
    metric : name, scorer or Loss, optional
        By default the first metric of the first run. A run without it is rescored.
    same_features : bool
        False allows another X for the same rows, such as more columns.

    Returns
    -------
    DataFrame
        first, second, metric, difference (first minus second), low, high, p_value. The p-values
        are Holm-adjusted over all pairs; each 95% interval stands alone.
    """
    results = _gather(runs, named)
    (first_name, first), *others = results.items()
    for name, other in others:
        refuse_unpaired(f"{first_name!r} and {name!r}", first, other, same_features)
    rescorers = {name: Rescorer(result) for name, result in results.items()}
    lead = rescorers[first_name]
    (label, entry), *more = lead.entries(first.metrics.index[0] if metric is None else metric)
    if more:
        raise InputError(f"metric must be a single metric; received {metric!r:.60}. Give one.")
    scores = score_alike(rescorers, label, entry)
    rows = [
        (a, b, label, *paired(scores[a], scores[b], lead.weights, lead.design))
        for a, b in itertools.combinations(results, 2)
    ]
    table = pd.DataFrame(rows, columns=["first", "second", "metric", *Difference._fields])
    return table.assign(p_value=holm(table["p_value"].to_numpy()))


def _gather(runs: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Result]:
    given: list[tuple[str, Any]] = []
    for run in runs[0] if len(runs) == 1 and isinstance(runs[0], list | tuple) else runs:
        if isinstance(run, Mapping):
            given += [(str(name), value) for name, value in run.items()]
        else:
            is_path = isinstance(run, str | os.PathLike)
            given.append((os.fspath(run) if is_path else f"run {len(given) + 1}", run))
    given += named.items()
    for name, run in given:
        if not isinstance(run, Result | str | os.PathLike):
            raise InputError(
                f"compare takes results or their folders, but {name!r} is {run!r:.60}. Pass what "
                "NestedCV.run returned."
            )
    if len(given) < 2:
        raise InputError(f"compare needs at least two runs; received {len(given)}.")
    results: dict[str, Result] = {}
    for position, (name, run) in enumerate(given, 1):
        unique = f"{name} ({position})" if name in results else name
        results[unique] = run if isinstance(run, Result) else load(run)
    return results

"""Paired comparisons of procedures that were run on the same rows and outer folds."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dnest.api.result import Result, load
from dnest.errors import Arg, InputError, Message
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics.base import Metric
from dnest.results.rescorer import Rescorer
from dnest.stats.differences import Difference, holm, paired

_ADVICE = {
    "y": "Run both on the same target, with the rows in the same order.",
    "sample_weight": "Run both with the same weights.",
    "groups": "Run both with the same groups.",
    "outer folds": Message(
        "Run both with the same outer, repeats, seed and stratify, or with ", Arg("fold_ids"), "."
    ),
    "X": Message(
        "If they are other features of the same rows, ",
        Arg("same_features", "pass same_features=False"),
        ".",
    ),
}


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
        _refuse_unpaired(f"{first_name!r} and {name!r}", first, other, same_features)
    rescorers = {name: Rescorer(result) for name, result in results.items()}
    lead = rescorers[first_name]
    (label, entry), *more = lead.entries(first.metrics.index[0] if metric is None else metric)
    if more:
        raise InputError(f"metric must be a single metric; received {metric!r:.60}. Give one.")
    scores = _scores(rescorers, label, entry)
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


def _refuse_unpaired(names: str, first: Result, second: Result, same_features: bool) -> None:
    start = f"The runs {names} cannot be compared row by row"
    sizes = first.record.n_rows, second.record.n_rows
    if sizes[0] != sizes[1]:
        raise InputError(
            f"{start}: their data have {sizes[0]:,} and {sizes[1]:,} rows. Run both on the same."
        )
    ours, theirs = first.record.digests, second.record.digests
    of_X = "objects in X" if "objects in X" in ours.keys() & theirs.keys() else "X"
    other_X = ours[of_X] is None or ours[of_X] != theirs[of_X]  # None: it could not be read
    differing = [part for part in _ADVICE if part != "X" and ours[part] != theirs[part]]
    differing += ["X"] if other_X and same_features else []
    if differing:
        raise InputError(
            f"{start}: their data or folds differ, in {' and '.join(differing)}. ",
            _ADVICE[differing[0]],
        )
    tables = first.predictions, second.predictions
    labelled = not any(table["id"].equals(table["row"]) for table in tables)
    if other_X and labelled:
        ids = [table["id"].astype(str) for table in tables]
        if not ids[0].equals(ids[1]):
            raise InputError(f"{start}: their rows have other labels. Give both X the same index.")


def _scores(rescorers: Mapping[str, Rescorer], label: str, entry: Any) -> dict[str, Pooled]:
    """Every run by one definition of the metric, and one way of pooling."""
    if len({one.pooling for one in rescorers.values()}) > 1:
        raise InputError(
            "The runs differ in pooling, so their estimates do not measure the same thing. Run "
            "all with ",
            Arg("pooling", 'pooling="rows"', "rows"),
            ", or all with ",
            Arg("pooling", 'pooling="folds"', "folds"),
            ".",
        )
    owners = [one for one in rescorers.values() if one.is_own(entry)]
    definitions = {repr(one.result.record.scoring[entry]) for one in owners}
    if len(definitions) > 1:
        # Digests of one function differ between releases, so the scores themselves decide.
        agreed = (
            metric
            for one in owners
            if (metric := one.result._live_metrics.get(entry))
            and all(_gives_its_scores(other, entry, metric) for other in owners)
        )
        if metric := next(agreed, None):
            return {name: one.score(one.metric(label, metric)) for name, one in rescorers.items()}
        raise InputError(
            f"The runs give the name {entry!r} to different metrics. Pass the one to compare by "
            "as ",
            Arg("metric", "metric="),
            ".",
        )
    scores = {}
    for name, one in rescorers.items():
        try:
            if one.is_own(entry):
                scores[name] = one.as_recorded(entry)
            else:
                scores[name] = one.score(
                    one.metric(label, owners[0].definition(entry) if owners else entry)
                )
        except InputError as error:
            raise InputError(f"The run {name!r} cannot be scored. ", error) from error
    return scores


def _gives_its_scores(run: Rescorer, name: str, metric: Metric) -> bool:
    try:
        again = run.score(run.metric(name, metric)).fold_scores
    except InputError:
        return False
    return np.allclose(again, run.as_recorded(name).fold_scores, rtol=1e-9, atol=0)

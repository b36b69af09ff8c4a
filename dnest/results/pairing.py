"""Checking that runs share their rows and folds, and scoring them all by one metric."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dnest.errors import Arg, InputError, Message, some
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.positive_metrics import needs_positive
from dnest.results.finished import FinishedRun
from dnest.results.rescorer import Rescorer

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


def refuse_unpaired(
    names: str, first: FinishedRun, second: FinishedRun, same_features: bool
) -> None:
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


def score_alike(rescorers: Mapping[str, Rescorer], label: str, entry: Any) -> dict[str, Pooled]:
    """Each run's scores by one definition of the metric. The runs must pool alike."""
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
    meant = [one.result.record.scoring[entry] for one in owners] or [entry]
    if any(map(needs_positive, meant)):
        _refuse_other_positives(rescorers, label)
    # A scorer without `pos_label` is another metric under another positive class.
    definitions = {
        repr((definition, isinstance(definition, dict) and one.result.record.positive))
        for one, definition in zip(owners, meant, strict=False)
    }
    if len(definitions) > 1:
        # Digests of one function differ between releases, so the scores themselves decide.
        agreed = (
            metric
            for one in owners
            if (metric := one.result._live_metrics.get(entry))
            and all(_reproduces_scores(other, entry, metric) for other in owners)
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


def _refuse_other_positives(rescorers: Mapping[str, Rescorer], metric: str) -> None:
    labels = dict.fromkeys(one.result.record.positive for one in rescorers.values())
    if len(known := [label for label in labels if label is not None]) > 1:
        raise InputError(
            f"The runs have different positive classes ({some(known)}), so {metric!r} does not "
            f"measure the same thing in them. Name the class, as in 'recall:{known[0]}'."
        )


def _reproduces_scores(run: Rescorer, name: str, metric: Metric) -> bool:
    try:
        again = run.score(run.metric(name, metric)).fold_scores
    except InputError:
        return False
    return np.allclose(again, run.as_recorded(name).fold_scores, rtol=1e-9, atol=0)

"""The nodes of a permutation test."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.errors import FitError
from dnest.graph.nodes.fitting import as_stage
from dnest.graph.nodes.node_results import Context, Fit, Scores, Selection, Stage
from dnest.graph.nodes.outer import refit
from dnest.graph.nodes.scoring import measure, respond
from dnest.graph.nodes.sweeping import SweptFits, attempt, score_sweep, sweep
from dnest.graph.user_code.required import must_succeed
from dnest.procedure.permutations.permuter import Permuter
from dnest.procedure.tasks.target import Truth, as_target
from dnest.sweeps.interface import Declined, Swept


def permute(data: Dataset, permuter: Permuter, p: int) -> Dataset:
    """The targets of every row under permutation p. Only `retarget` may read them."""
    return permuter.targets(data, p)


def permute_many(data: Dataset, permuter: Permuter, first: int, stop: int) -> Dataset:
    """As `permute`, with a column of y for each permutation."""
    orders = np.column_stack([permuter.order(p) for p in range(first, stop)])
    return Dataset(None, np.ravel(as_target(data.y))[orders])  # type: ignore[arg-type]


def retarget(rows: Dataset | Stage, permuted: Dataset) -> Dataset | Stage:
    """The same rows, with the targets that they have in a permutation. X is not copied."""
    data = as_stage(rows).data
    assert data.rows is not None
    moved = permuted.at(data.rows.positions)
    data = Dataset(data.X, moved.y, {**data.per_row, **moved.per_row}, data.rows)
    return replace(rows, data=data) if isinstance(rows, Stage) else data


def score_targets(
    fits: SweptFits, held_out: Dataset | Stage, context: Context, fold: int
) -> list[Scores]:
    """A sweep that has fitted a column of y for each permutation, scored for each of them."""
    stage, members = as_stage(held_out), fits.members
    truth, columns = Truth.of(stage.data, context.task), range(stage.data.y.shape[1])

    def sums_of(swept: Swept) -> list[Array]:
        predicted = list(swept.predict(members.shared.guard(stage.data).X, members.method))
        if any(one is None for one in predicted):
            raise Declined
        stacked = np.moveaxis(np.array(predicted), 2, 0)
        metric = context.metrics[0]
        return [metric.sums(replace(truth, y=stage.data.y[:, i]), stacked[i]) for i in columns]

    usable = isinstance(fits.swept, Swept) and not stage.failure
    if usable and not isinstance(each := attempt(context, sums_of, fits.swept), Declined):
        weight, seconds = truth.weights.sum(), [0.0] * len(members.candidates)
        return [Scores(fold, members.candidates, weight, list(sums), seconds) for sums in each]
    train = fits.train()
    return [
        score_sweep(sweep(_column(train, i), members, context), _column(stage, i), context, fold)
        for i in columns
    ]


def _column(stage: Stage, i: int) -> Stage:
    return replace(stage, data=replace(stage.data, y=stage.data.y[:, i].copy()))


def pick(each: list[Any], i: int) -> Any:
    return each[i]


def refit_many(
    train: Dataset, context: Context, where: str, *selections: Selection
) -> list[tuple[list[int], Fit]]:
    """One refit for all the columns of y that chose the same candidate, with those columns."""
    columns: dict[int, list[int]] = defaultdict(list)
    for i, chosen in enumerate(selections):
        columns[chosen.winner].append(i)
    return [
        (at, refit(replace(train, y=train.y[:, at]), selections[at[0]], context, where))
        for at in columns.values()
    ]


def tally(fitted: Fit, test: Dataset, context: Context, where: str) -> list[Array]:
    """All that is kept of an outer fold under a permutation: the first metric's sums."""
    given = context.metrics[0], fitted, test, Truth.of(test, context.task)
    _, sums = must_succeed(f"Evaluating {where}", context, measure, *given, {}).value
    return _defined([sums], context, where)


def tally_many(
    fits: list[tuple[list[int], Fit]], test: Dataset, context: Context, where: str
) -> list[Array]:
    """As `tally`, for each column of y."""
    truth = Truth.of(replace(test, y=None), context.task)

    def sums() -> list[Array]:
        said = np.empty(test.y.shape[::-1])
        for at, fitted in fits:
            said[at] = respond(fitted, "predict", test, truth).T
        truths = (replace(truth, y=y) for y in test.y.T)
        return [
            context.metrics[0].sums(t, one[None])[0] for t, one in zip(truths, said, strict=True)
        ]

    return _defined(must_succeed(f"Evaluating {where}", context, sums).value, context, where)


def _defined(sums: list[Array], context: Context, where: str) -> list[Array]:
    if np.isnan(sums).any():
        raise FitError(
            f"{context.metrics[0].name} is undefined in {where} under a permutation of y. Use "
            "stratified or fewer folds, or a metric that pools rows."
        )
    return sums

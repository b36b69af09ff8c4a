"""Nodes that fit a sweep from summaries of the inner folds that make up its training set.

A training set's statistics are summed from its own parts, so its validation rows stay out of reach.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset
from dnest.data.rows import Rows
from dnest.graph.nodes.fitting import as_stage
from dnest.graph.nodes.node_results import Context, Stage
from dnest.graph.nodes.sweeping import Members, SweptFits, attempt, sweep
from dnest.sweeps.interface import Declined, InParts


@dataclass(frozen=True, eq=False)
class Part:
    """`summary` may be Declined."""

    data: Dataset
    summary: Any
    seconds: float


def summarize(rows: Dataset | Stage, how: InParts, weighted: bool, context: Context) -> Part:
    data, start = as_stage(rows).data, perf_counter()
    summary = attempt(context, how.summarize, data.X, data.y, data.weights if weighted else None)
    return Part(data, summary, perf_counter() - start)


def relate(first: Part, second: Part, how: InParts, context: Context) -> Any:
    if how.relate is None or any(isinstance(part.summary, Declined) for part in (first, second)):
        return Declined()
    return attempt(context, how.relate, first.summary, second.summary)


def sweep_parts(
    members: Members, how: InParts, order: Rows, context: Context, n_parts: int, *inputs: Any
) -> SweptFits:
    """`inputs` are the parts, and then the relations of their pairs if `how` needs those."""
    parts, relations, start = inputs[:n_parts], inputs[n_parts:], perf_counter()
    summaries = [part.summary for part in parts]
    joined = partial(_join, [part.data for part in parts], order)
    if not any(isinstance(given, Declined) for given in (*summaries, *relations)):
        pairs = dict(zip(itertools.combinations(range(n_parts), 2), relations, strict=False))
        common = members.sweep, members.shared.build(), members.settings
        swept = attempt(context, how.fit, *common, summaries, pairs)
        if not isinstance(swept, Declined):
            seconds = perf_counter() - start + sum(part.seconds for part in parts) / n_parts
            return SweptFits(members, swept, joined, Stage(parts[0].data), seconds)
    return sweep(joined(), members, context)


def _join(parts: Sequence[Dataset], order: Rows) -> Stage:
    """The training set itself. X is dense, or it would not have been fitted from parts."""

    def stack(values: list[Any]) -> Any:
        return pd.concat(values) if hasattr(values[0], "iloc") else np.concatenate(values)

    rows = Rows(np.concatenate([part.rows.positions for part in parts if part.rows]))
    per_row = {name: stack([part.per_row[name] for part in parts]) for name in parts[0].per_row}
    X, y = stack([part.X for part in parts]), stack([part.y for part in parts])
    train = Dataset(X, y, per_row, rows).select(order)
    # A frame's values lie column by column, and an ill-conditioned fit depends on that order.
    by_column = isinstance(X, np.ndarray) and np.isfortran(parts[0].X)
    return Stage(train.with_features(np.asfortranarray(train.X)) if by_column else train)

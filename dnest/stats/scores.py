"""Scoring predictions that are already made, by the same code as the graph's own nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Rows
from dnest.graph.nodes.node_results import Context, Evaluation, Pooled
from dnest.graph.nodes.outer import pool
from dnest.graph.user_code.environment import Environment
from dnest.procedure.metrics.base import Metric, Pooling
from dnest.procedure.tasks.target import Truth


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows of one outer fold, and their predictions by the method that made them."""

    repeat: int
    rows: Rows
    truth: Truth
    responses: Mapping[str, Any]

    def method_for(self, metric: Metric) -> str | None:
        return next((name for name in metric.methods if name in self.responses), None)


def score(metric: Metric, folds: Sequence[HeldOut], pooling: Pooling) -> Pooled:
    evaluations = []
    for fold in folds:
        method = str(fold.method_for(metric))
        sums = metric.sums(fold.truth, fold.responses[method][None])[0]
        evaluations.append(Evaluation(fold.rows, fold.truth, fold.responses, [method], [sums], ()))
    repeats = np.array([fold.repeat for fold in folds])
    context = Context(
        Environment({}, False), (metric,), pooling, folds[0].truth.task, None, repeats
    )
    return pool(context, *evaluations)[0]

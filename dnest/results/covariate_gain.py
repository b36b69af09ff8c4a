"""The run beside its covariates alone."""

from collections.abc import Sequence

import numpy as np

from dnest.graph.nodes.node_results import Context, Evaluation, Pooled
from dnest.graph.nodes.outer import pool
from dnest.graph.user_code.environment import Environment
from dnest.procedure.study import Study
from dnest.stats.differences import paired


def gain_over_covariates(
    study: Study, pooled: Sequence[Pooled], alone: Sequence[Evaluation]
) -> dict[str, dict[str, float]]:
    """By metric: the covariates' estimate, and the run's paired difference from it."""
    if not alone:
        return {}
    repeats = np.array([split.repeat for split in study.design.outer])
    context = Context(
        Environment({}, False), study.metrics, study.pooling, study.task, None, repeats
    )
    weights = [fold.truth.weights for fold in alone]
    return {
        metric.name: {"estimate": theirs.estimate}
        | paired(ours, theirs, weights, study.design)._asdict()
        for metric, ours, theirs in zip(study.metrics, pooled, pool(context, *alone), strict=True)
    }

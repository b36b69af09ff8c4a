"""Nodes that score inner fits, and the sweep node whose many candidates they score as one array."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.graph.environment import Failure, raise_if_machine_fault
from dnest.graph.fitting import as_stage, fit
from dnest.graph.values import Context, Fit, Scores, Stage
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.recipe import Recipe
from dnest.procedure.target import Truth, align
from dnest.sweeps.interface import Setting, Sweep, Swept

_BLOCK_CELLS = 2**17  # predictions scored at once: enough to hide Python, and within the cache


def score(fitted: Fit, held_out: Dataset | Stage, context: Context, fold: int, c: int) -> Scores:
    """Candidate `c` on the validation rows of inner fold `fold`."""
    stage = as_stage(held_out)
    truth = Truth.of(stage.data, context.classes)
    scores = Scores(fold, (c,), truth.weights.sum(), [None], [fitted.seconds])
    failure, caught = fitted.failure or stage.failure, []
    if not failure:
        start = perf_counter()
        with context.environment.watching() as caught:
            try:
                scores.sums[0] = measure(context.metrics[0], fitted, stage.data, truth, {})[1]
            except Exception as error:
                failure = Failure.of(error)
        scores.seconds[0] += perf_counter() - start
    if failure:
        scores.failures[c] = failure
    if warned := (*fitted.warnings, *stage.warnings, *caught):
        scores.warnings[c] = warned
    return scores


def measure(
    metric: Metric, fitted: Fit, data: Dataset, truth: Truth, responses: dict[str, Any]
) -> tuple[str | None, Array]:
    """The method that supplied predictions, which are kept in `responses`, and the sums."""
    if isinstance(metric, Scorer) and not metric.methods:
        return None, metric.sums_of_model(fitted.model, data, truth)[0]
    method = method_for(metric, fitted.model)
    if method not in responses:
        responses[method] = respond(fitted, method, data, truth)
    return method, metric.sums(truth, responses[method][None])[0]


def method_for(metric: Metric, model: Any) -> str:
    """The first of the metric's methods that the model has; failing that, one that will raise."""
    return next((name for name in metric.methods if hasattr(model, name)), metric.methods[-1])


def respond(fitted: Fit, method: str, data: Dataset, truth: Truth) -> Any:
    response = getattr(fitted.model, method)(fitted.recipe.guard(data).X)
    learned = None if method == "predict" else getattr(fitted.model, "classes_", None)
    return align(response, method, learned, truth.classes)


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """The candidates that one sweep serves. `shared` builds the estimator that they all vary."""

    sweep: Sweep
    shared: Recipe
    method: str
    settings: Sequence[Setting]
    candidates: Sequence[int]
    recipes: Sequence[Recipe]


@dataclass(frozen=True, eq=False)
class SweptFits:
    """`swept` is None if the sweep declined. The training rows are kept for plain fits."""

    members: Members
    swept: Swept | None
    train: Stage
    seconds: float


def sweep(train: Dataset | Stage, members: Members, context: Context) -> SweptFits:
    stage, swept, start = as_stage(train), None, perf_counter()
    if not stage.failure:
        data, shared = stage.data, members.shared
        weights = data.weights if shared.template.wiring.keywords else None
        with context.environment.watching():
            try:
                swept = members.sweep.fit(shared.build(), members.settings, data.X, data.y, weights)
            except Exception as error:
                raise_if_machine_fault(error)
    return SweptFits(members, swept, stage, perf_counter() - start)


def score_sweep(fits: SweptFits, held_out: Dataset | Stage, context: Context, fold: int) -> Scores:
    """Every member on one inner fold; whichever the sweep could not serve gets a plain fit."""
    stage, members, start = as_stage(held_out), fits.members, perf_counter()
    truth = Truth.of(stage.data, context.classes)
    n = len(members.candidates)
    scores = Scores(fold, members.candidates, truth.weights.sum(), [None] * n)
    if fits.swept is not None and not stage.failure:
        with context.environment.watching():
            try:
                for at, block in _blocks(fits.swept, stage.data, members.method, truth):
                    for i, sums in zip(at, context.metrics[0].sums(truth, block), strict=True):
                        scores.sums[i] = sums
            except Exception as error:
                raise_if_machine_fault(error)
    scores.seconds = [fits.train.seconds + (fits.seconds + perf_counter() - start) / n] * n
    if warned := (*fits.train.warnings, *stage.warnings):
        scores.warnings = dict.fromkeys(members.candidates, warned)
    for i, c in enumerate(members.candidates):
        if scores.sums[i] is None:
            plain = score(fit(fits.train, members.recipes[i], context), stage, context, fold, c)
            scores.sums[i], scores.seconds[i] = plain.sums[0], plain.seconds[0]
            scores.failures |= plain.failures
            scores.warnings |= plain.warnings
    return scores


def _blocks(
    swept: Swept, data: Dataset, method: str, truth: Truth
) -> Iterator[tuple[Sequence[int], Array]]:
    """Positions among the members, and their stacked predictions."""
    served = (
        (i, align(response, method, swept.classes, truth.classes))
        for i, response in enumerate(swept.predict(data.X, method))
        if response is not None
    )
    while block := list(itertools.islice(served, max(1, _BLOCK_CELLS // len(truth.weights)))):
        at, responses = zip(*block, strict=True)
        yield at, np.array(responses)

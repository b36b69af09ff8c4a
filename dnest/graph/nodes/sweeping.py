"""Nodes that run sweeps, and fall back on plain fits for whatever those decline or fail on."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.graph.nodes.fitting import as_stage, fit, fit_step, transform
from dnest.graph.nodes.node_results import Context, Fit, Scores, Stage
from dnest.graph.nodes.scoring import score
from dnest.procedure.adjusting.arguments import Labels
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.tasks.target import Truth, align
from dnest.sweeps.extreme_labels import ExtremeLabels
from dnest.sweeps.interface import UNCONVERGED, Declined, Setting, StepSweep, Sweep, Swept

_BLOCK_CELLS = 2**17  # predictions scored at once: enough to hide Python, and within the cache
_PROBED_ROWS = 1000  # enough to tell how much a small change in a model moves its score
_UNCONVERGED = ConvergenceWarning, UNCONVERGED


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """The candidates that one sweep serves. `shared` builds the estimator that they all vary.

    `absorbed` is a step before the model whose work the sweep does too. `kept` is the method whose
    output a threshold or a calibration needs.
    """

    sweep: Sweep
    shared: Recipe
    method: str
    settings: Sequence[Setting]
    candidates: Sequence[int]
    recipes: Sequence[Recipe]
    kept: str | None = None
    absorbed: Recipe | None = None

    @property
    def weighted(self) -> bool:
        return bool(self.shared.template.wiring.keywords)

    @property
    def exact(self) -> Sweep | None:
        """A sweep that can stand in for the members' plain fits."""
        return self.sweep.exact(self.shared.build())


@dataclass(frozen=True, eq=False)
class SweptFits:
    """`train` gives the rows for plain fits."""

    members: Members
    swept: Swept | Declined
    train: Callable[[], Stage]
    # What happened to the rows before the sweep; its own time is in `seconds`.
    before: Stage
    seconds: float


def attempt(context: Context, function: Callable[..., Any], *args: Any) -> Any:
    """The result, or Declined. An error is no verdict on a candidate: its plain fit gives that."""
    value, error, _ = context.environment.call(function, *args)
    if error is None:
        return value
    return Declined(str(error) if isinstance(error, Declined) else f"{error!r:.100}")


def sweep(train: Dataset | Stage, members: Members, context: Context) -> SweptFits:
    stage, swept, start = as_stage(train), Declined("a step failed"), perf_counter()
    if not stage.failure:
        data = members.shared.guard(stage.data)
        rows = data.X, data.y, data.weights if members.weighted else None
        swept = attempt(context, members.sweep.fit, members.shared.build(), members.settings, *rows)
    return SweptFits(members, swept, partial(as_stage, stage), stage, perf_counter() - start)


def recheck(
    train: Dataset | Stage, shortlist: frozenset[int], members: Members, context: Context
) -> SweptFits:
    """The shortlisted members, as a sweep that repeats their plain fits or leaves them to those."""
    at = [i for i, c in enumerate(members.candidates) if c in shortlist]
    listed = replace(
        members,
        settings=[members.settings[i] for i in at],
        candidates=[members.candidates[i] for i in at],
        recipes=[members.recipes[i] for i in at],
    )
    if at and members.exact:
        return sweep(train, replace(listed, sweep=members.exact), context)
    return SweptFits(listed, Declined(), partial(as_stage, train), as_stage(train), 0.0)


def rescore(
    fits: SweptFits, held_out: Dataset | Stage, context: Context, fold: int
) -> Scores | None:
    if not fits.members.candidates:
        return None
    return replace(score_sweep(fits, held_out, context, fold), declined={}, rechecked=True)


def score_sweep(fits: SweptFits, held_out: Dataset | Stage, context: Context, fold: int) -> Scores:
    """Every member on one inner fold, as blocks of one array."""
    stage, members, start = as_stage(held_out), fits.members, perf_counter()
    n = len(members.candidates)
    truth = Truth.of(stage.data, context.task)
    scores = Scores(fold, members.candidates, truth.weights.sum(), [None] * n)
    declined = fits.swept if isinstance(fits.swept, Declined) else None
    unconverged: Collection[int] = ()
    if isinstance(fits.swept, Swept) and not stage.failure:
        swept = attempt(context, _score_swept, fits.swept, members, stage.data, context, fold)
        if isinstance(swept, Declined):
            declined = swept
        else:
            scores, unconverged = swept, fits.swept.unconverged
    if warned := (*fits.before.warnings, *stage.warnings):
        scores.warnings = dict.fromkeys(members.candidates, warned)
    scores.warnings |= {members.candidates[i]: (*warned, _UNCONVERGED) for i in unconverged}
    scores.seconds = [fits.before.seconds + (fits.seconds + perf_counter() - start) / n] * n
    lacks_output = (members.kept and c not in scores.outputs for c in members.candidates)
    if plain := [i for i, lacks in enumerate(lacks_output) if lacks or scores.sums[i] is None]:
        reason = declined or "some settings are beyond what it can vouch for"
        scores.declined[f"{members.sweep}: {reason}"] = len(plain)
        _score_plainly(plain, fits, stage, context, scores)
    return scores


def _score_swept(
    swept: Swept, members: Members, data: Dataset, context: Context, fold: int
) -> Scores:
    def score_all(models: Swept, rows: Dataset) -> Scores:
        truth, n = Truth.of(rows, context.task), len(members.candidates)
        scores = Scores(fold, members.candidates, truth.weights.sum(), [None] * n, [0.0] * n)
        for at, block in _blocks(models, members.shared.guard(rows), members.method, truth):
            for i, sums in zip(at, context.metrics[0].sums(truth, block), strict=True):
                scores.sums[i] = sums
        if members.kept:
            scores.labels = Labels.of(truth)
            for at, block in _blocks(models, members.shared.guard(rows), members.kept, truth):
                for i, output in zip(at, block, strict=True):
                    scores.outputs[members.candidates[i]] = members.kept, output
        return scores

    scores = score_all(swept, data)
    if nearby := swept.nearby():
        # Labels change in few rows, which a sample would miss.
        of_labels = context.task.classes is not None and members.method == "predict"
        probe = data if members.kept or of_labels else _probed_rows(data, context)
        if of_labels:
            y = Truth.of(data, context.task).y
            nearby = [ExtremeLabels(swept, nearby, y, right) for right in (True, False)]
        before = scores if probe is data else score_all(swept, probe)
        scores.nearby = [_moved(scores, before, score_all(models, probe)) for models in nearby]
    return scores


def _probed_rows(data: Dataset, context: Context) -> Dataset:
    """Evenly spaced rows of a large validation set, unless the metric needs more than those."""
    truth = Truth.of(data, context.task)
    if (stride := len(truth.weights) // _PROBED_ROWS) < 2:
        return data
    at = np.arange(0, len(truth.weights), stride)
    return data if context.metrics[0].undefined_on(truth.take(at)) else data.at(at)


def _moved(scores: Scores, before: Scores, after: Scores) -> Scores:
    """`scores`, changed as those of the probed rows change from `before` to `after`."""
    if before is not scores:
        scale = scores.weight / before.weight
        after.sums = [
            None if own is None or old is None or new is None else own + (new - old) * scale
            for own, old, new in zip(scores.sums, before.sums, after.sums, strict=True)
        ]
    return after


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


def _score_plainly(
    declined: list[int], fits: SweptFits, held_out: Stage, context: Context, scores: Scores
) -> None:
    members, train = fits.members, fits.train()
    if members.absorbed:
        train = fit_step(train, members.absorbed, context, len(declined))
        held_out = transform(held_out, train, context)
    for i in declined:
        fitted = fit(train, members.recipes[i], context)
        scores.put(i, score(fitted, held_out, context, scores.fold, members.candidates[i]))


@dataclass(frozen=True, eq=False, repr=False)
class Variants:
    """The settings of one transformer that one sweep serves."""

    sweep: StepSweep
    shared: Recipe
    settings: Sequence[Setting]


def sweep_step(train: Dataset | Stage, variants: Variants, context: Context) -> list[Fit | None]:
    stage, models, start = as_stage(train), None, perf_counter()
    if not stage.failure:
        estimator, data = variants.shared.build(), variants.shared.guard(stage.data)
        models = attempt(context, variants.sweep.fit, estimator, variants.settings, data.X, data.y)
    seconds = (perf_counter() - start) / len(variants.settings)
    if models is None or isinstance(models, Declined):
        models = [None] * len(variants.settings)
    return [None if m is None else Fit(variants.shared, m, seconds, ()) for m in models]


def pick_step(
    train: Dataset | Stage,
    recipe: Recipe,
    context: Context,
    sharers: int,
    fits: list[Fit | None],
    position: int,
) -> Stage:
    """As `fit_step`, with the transformer that the sweep has fitted."""
    stage, fitted = as_stage(train), fits[position]
    if fitted is None:
        return fit_step(stage, recipe, context, sharers)
    trained = replace(
        stage, fits=(*stage.fits, fitted), seconds=stage.seconds + fitted.seconds / sharers
    )
    return transform(trained, trained, context)

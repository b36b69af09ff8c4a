"""Checking a procedure against its data, which makes it a study."""

from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from dnest.data.checks import CheckedData
from dnest.data.dataset import Dataset
from dnest.data.fit_params import refuse_fitted_models
from dnest.errors import Arg, InputError
from dnest.procedure.adjusting.arguments import (
    Adjusting,
    check_adjusting,
    check_feasible,
    threshold_entry,
)
from dnest.procedure.adjusting.defaults import needs_calibration
from dnest.procedure.estimators import traits
from dnest.procedure.estimators.early_stopping import TIME, Stopping
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.estimators.templates import TemplateFactory
from dnest.procedure.importance import check_importance
from dnest.procedure.limits import check_size
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.choosing import check_methods, default_scoring, resolve_scoring
from dnest.procedure.rules import OneSE
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.searches.grid_and_random import as_search
from dnest.procedure.seeds import derive_seed
from dnest.procedure.splits import feasibility
from dnest.procedure.splits.arguments import FoldArguments
from dnest.procedure.splits.defaults import draw_as_many_as_fit
from dnest.procedure.splits.design import Design
from dnest.procedure.splits.drawing import Drawer
from dnest.procedure.study import Procedure, Study
from dnest.procedure.tasks.target import Truth


def prepare(procedure: Procedure, data: CheckedData) -> Study:
    """Check the procedure against the data, cheapest checks first, and fix every choice."""
    _check_options(procedure)
    search, folds = as_search(procedure.param_grid), _folds(procedure, data)
    n_outer, n_inner = folds.count()
    check_size(procedure, search.count(), n_outer, n_inner, data.n_rows)
    candidates = search.candidates(_factory(procedure, folds), folds.inner_training_size())
    _check_stopping(procedure, candidates)
    if isinstance(procedure.rule, OneSE):
        procedure.rule.check(candidates.params)
    models = [template.estimator for template in candidates.templates]
    pairwise = _check_pairwise(models, data)
    threshold = threshold_entry(procedure.threshold)
    scoring = procedure.scoring
    if scoring is None:
        scoring = default_scoring(models, data)
    truth, metrics = resolve_scoring(scoring, models, data, procedure.positive, threshold)
    adjusting = check_adjusting(procedure.calibration, threshold, truth, metrics, scoring)
    # Calibration gives the refits probabilities, but not the inner fits.
    check_methods(metrics[:1] if procedure.calibration else metrics, candidates)
    entries = dict(catalogue.listed(scoring))
    if adjusting and (tuned_for := adjusting.threshold) and tuned_for not in metrics:
        # What the threshold is tuned for is reported, and unless told otherwise it selects too.
        metrics = (tuned_for, *metrics) if procedure.scoring is None else (*metrics, tuned_for)
        entries[tuned_for.name] = threshold
    needs = truth, metrics, procedure.pooling, isinstance(procedure.rule, OneSE)
    filled, design = draw_as_many_as_fit(
        folds, truth.task, lambda design: feasibility.count_unscorable(design, *needs)
    )
    if candidates.rounds and filled.count() != (n_outer, n_inner):  # rounds are sized by the folds
        candidates = search.candidates(_factory(procedure, filled), filled.inner_training_size())
    if procedure.calibration is None and needs_calibration(models, metrics):
        calibrating = Adjusting("logistic", adjusting.threshold if adjusting else None)
        with suppress(InputError):  # a class is too rare to learn it from
            check_feasible(calibrating, candidates, design, truth)
            adjusting = calibrating
    study = Study(
        candidates,
        design,
        metrics,
        procedure.rule,
        procedure.pooling,
        truth.task,
        pairwise,
        procedure.seed,
        adjusting,
        check_importance(procedure, data.features, design, pairwise),
        search.about(candidates),
        entries,
        {},
        _covariates_only(procedure, data),
    )
    return _on_design(study, design, truth)


def with_folds_of(design: Design, procedure: Procedure) -> Procedure:
    """The procedure, with the numbers of folds that it left open as they were drawn."""
    outer, inner = procedure.outer, procedure.inner
    if outer is None and design.outer_kind != "predefined":
        outer = len(design.outer) // design.repeats
    return replace(
        procedure, outer=outer, inner=len(design.branches[0].inner) if inner is None else inner
    )


def redrawn(study: Study, procedure: Procedure, data: CheckedData) -> Study:
    """The same study, with folds drawn for other labels."""
    design = Drawer(_folds(procedure, data), study.task).design()
    return _on_design(study, design, Truth.of(data.dataset, study.task))


def _on_design(study: Study, design: Design, truth: Truth) -> Study:
    needs_se, rounds = isinstance(study.rule, OneSE), study.candidates.rounds
    feasibility.check_held_out_sets(design, truth, study.metrics, study.pooling, needs_se)
    if study.adjusting:
        check_feasible(study.adjusting, study.candidates, design, truth)
    feasibility.check_training_sets(design, truth)
    training_sets = (split.train for branch in design.all_branches for split in branch.inner)
    by_round = {rows: rounds.training_rows(rows, truth) for rows in training_sets if rounds}
    return replace(study, design=design, rounds_train_on=by_round)


def dataset_for(study: Study, data: CheckedData) -> Dataset:
    """The data that nodes select from. Early stopping needs the times in it."""
    stops = any(template.stopping for template in study.candidates.templates)
    if not (stops and study.design.time_ordered):
        return data.dataset
    times = np.arange(data.n_rows) if data.time_ranks is None else data.time_ranks
    return replace(data.dataset, per_row={**data.dataset.per_row, TIME: times})


def _folds(procedure: Procedure, data: CheckedData) -> FoldArguments:
    return FoldArguments(
        procedure.outer, procedure.inner, procedure.repeats, procedure.final, procedure.seed, data
    )


def _factory(procedure: Procedure, folds: FoldArguments) -> TemplateFactory:
    data = folds.data
    stopping = Stopping.of(
        procedure.early_stopping,
        structured=folds.time_ordered or data.group_codes is not None,
        seed=derive_seed(procedure.seed, "early stopping"),
    )
    per_row = [n for n in data.dataset.per_row if procedure.weigh_fits or n != "sample_weight"]
    independent = procedure.frozen_is_independent
    if not independent:
        refuse_fitted_models(data.fit_params)
    return TemplateFactory(
        procedure.estimator, procedure.seed, per_row, data.fit_params, independent, stopping
    )


def _covariates_only(procedure: Procedure, data: CheckedData) -> Recipe | None:
    if (model := procedure.covariates_only) is None:
        return None
    weights = ["sample_weight"] if procedure.weigh_fits and data.dataset.weights is not None else []
    independent = procedure.frozen_is_independent
    factory = TemplateFactory(model, procedure.seed, weights, {}, independent, None)
    return Recipe(factory.template({}, ()), {})


def _check_stopping(procedure: Procedure, candidates: Candidates) -> None:
    if procedure.early_stopping and not any(t.stopping for t in candidates.templates):
        last = traits.last_step(candidates.templates[0].estimator)
        raise InputError(
            Arg("early_stopping"),
            " is for the gradient boosting of scikit-learn, XGBoost or LightGBM as the last "
            f"step, which here is {type(last).__name__}. Leave it out.",
        )


def _check_options(procedure: Procedure) -> None:
    rule, limit = procedure.rule, procedure.max_fits
    rules = {
        "pooling": (procedure.pooling in ("rows", "folds"), '"rows" or "folds"'),
        "seed": (isinstance(procedure.seed, Integral), "a whole number"),
        "max_fits": (isinstance(limit, Real) and limit > 0, "a positive number"),
        "final": (procedure.final in (True, False), "True or False"),
        "rule": (
            callable(rule) and not isinstance(rule, type),
            "dnest.Best(), dnest.OneSE(...) or a function of dnest.InnerScores",
        ),
    }
    for name, (holds, wanted) in rules.items():
        if not holds:
            raise InputError(
                Arg(name), f" must be {wanted}; received {getattr(procedure, name)!r:.60}."
            )


def _check_pairwise(models: list[Any], data: CheckedData) -> bool:
    pairwise = {traits.takes_pairwise(model) for model in models}
    if len(pairwise) > 1:
        raise InputError(
            "param_grid mixes candidates that take a precomputed kernel or distance matrix with "
            "ones that take features; X can be only one of the two. Use separate studies."
        )
    shape = getattr(data.dataset.X, "shape", (data.n_rows, data.n_rows))
    if True in pairwise and shape != (data.n_rows, data.n_rows):
        raise InputError(
            f"The estimator takes a precomputed kernel or distance matrix, so X must be square; "
            f"its shape is {shape}."
        )
    return True in pairwise

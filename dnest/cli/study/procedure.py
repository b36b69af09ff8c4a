"""From a study's choices to a `NestedCV`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast, get_args

import pandas as pd

import dnest
from dnest.api import presets
from dnest.cli.columns.roles import ColumnRoles
from dnest.cli.columns.task import (
    decide_task,
    decide_task_per_exposure,
    refuse_amounts_with_refunds,
)
from dnest.cli.study.choices import COST, draws_candidates, metric_of, search_of
from dnest.cli.study.objects import allow_imports_from, grid_from, pipeline_from, splitter_from
from dnest.cli.study.schema import Scoring, StudySpec, TaskName, flag_for, validated
from dnest.models.covariates import covariates_alone
from dnest.procedure.estimators.estimator_types import tags_of
from dnest.procedure.estimators.traits import last_step
from dnest.procedure.metrics import liability
from dnest.procedure.metrics.positive_metrics import TAKE_A_LABEL
from dnest.procedure.tasks.registry import TASKS

# Keys that are arguments of `NestedCV` as they stand.
_AS_GIVEN = """repeats pooling final seed early_stopping importance weigh_fits
frozen_is_independent max_fits"""
_MANY_GROUPS = 20


def procedure_of(
    study: StudySpec, columns: ColumnRoles, y: pd.Series, task: TaskName, metrics: list[str]
) -> dnest.NestedCV:
    covariates = columns.roles.get("covariates", ())
    models = None if study.pipeline else list(study.model) or None
    grid: Any
    estimator, grid = dnest.preset(models, columns.features(), task, covariates=covariates)
    covariates_only = covariates_alone(estimator)
    if study.pipeline:
        estimator, grid = _own_pipeline(study), [{}]
    elif study.defaults == "0.1":
        _make_plain(estimator, grid)
    if study.grid:
        grid = [
            grid_from(one, estimator.named_steps, draws_candidates(study)) for one in study.grid
        ]
    named = {name: metric_of(name, study, y) for name in filter(None, [*metrics, study.threshold])}
    return dnest.NestedCV(
        estimator,
        search_of(study, grid),
        outer=splitter_from(study.outer, "outer"),
        inner=splitter_from(study.inner, "inner"),
        scoring=[named[name] for name in metrics],
        rule=_rule(study),
        threshold=study.threshold and named[study.threshold],
        calibration=study.calibration != "none" and study.calibration,
        covariates_only=covariates_only,
        positive=_positive(study, y, list(named)),
        **study.model_dump(include=set(_AS_GIVEN.split()), exclude_none=True),
    )


def _positive(study: StudySpec, y: pd.Series, metrics: list[str]) -> Any:
    """In release 0.1, recall and its kin were always of the label 1."""
    as_released = study.defaults == "0.1" and any(name in TAKE_A_LABEL for name in metrics)
    if study.positive is None and as_released and y.nunique() == 2 and 1 in y.unique().tolist():
        return 1
    return study.positive


def _make_plain(pipeline: Any, grid: Any) -> None:
    """Turns a preset into that of release 0.1."""
    pipeline.set_params(encode__task=None)
    others = [one["model"][0] for one in grid] if isinstance(grid, list) else []
    for model in (pipeline["model"], *others):
        if "corrected" in model.get_params():
            model.set_params(corrected=False)


def _own_pipeline(study: StudySpec) -> Any:
    allow_imports_from(study.python_path)
    return pipeline_from(study.pipeline or {})


def task_of(study: StudySpec, columns: ColumnRoles) -> TaskName:
    """Numbers can be read in several ways, so a preset that suits only one of them settles it."""
    y = columns.of("target")
    likeliest = decide_task_per_exposure(y) if study.exposure else decide_task(y)
    if columns.n_without_claims:
        return "gamma"
    if columns.on_disk is not None and likeliest != "classification" and not study.exposure:
        likeliest = "regression"  # polygenic scores are linear, however skewed the trait
    elif not (study.task or study.pipeline):
        refuse_amounts_with_refunds(y)
    tasks = [likeliest, *get_args(TaskName)] if y.dtype.kind in "iuf" else [likeliest]
    for task in [study.task] if study.task else tasks:
        with suppress(dnest.InputError):
            names = model_names(study, task)
            return cast(TaskName, presets.task_for(names, task) if names else task)
    return study.task or likeliest


def model_names(study: StudySpec, task: TaskName) -> list[str]:
    """Empty for a pipeline of the user's."""
    return [] if study.pipeline else presets.preset_names(list(study.model) or None, task)


def with_liability(metrics: Sequence[str], prevalence: float | None) -> list[str]:
    added = [f"{liability.NAME}:{prevalence}"] if prevalence else []
    return list(dict.fromkeys([*metrics, *added]))


def metrics_asked(result: dnest.Result, options: Mapping[str, Any]) -> list[str] | None:
    """For scoring a saved run anew. None is the run's own."""
    flags = {key: options[key] for key in Scoring.model_fields if key in options}
    asked = validated(Scoring, flags, flag_for)
    if not (asked.metric or asked.prevalence):
        return None
    return with_liability(asked.metric or list(result.metrics.index), asked.prevalence)


def default_metrics(
    study: StudySpec, task: TaskName, y: pd.Series, columns: ColumnRoles
) -> list[str]:
    """The first selects."""
    if task != "classification":
        # A deviance cannot score a prediction of zero or less, which a user's model might make.
        by_deviance = not study.pipeline or study.exposure or _predicts_above_zero(study)
        return list(TASKS[task if by_deviance else "regression"].default_metrics)
    # AUC needs both classes in every outer fold, and a model that ranks.
    stratified = not (study.groups or study.time or study.fold_ids or study.stratify)
    if study.groups and columns.on_disk is not None:  # many families are all but single rows
        stratified = columns.of("groups").groupby(y).nunique().min() >= _MANY_GROUPS
        stratified &= not (study.time or study.fold_ids or study.stratify)
    fewest = 3 if study.outer is None else study.outer  # default folds adapt to a rare class
    enough = isinstance(fewest, int) and y.value_counts().min() >= fewest
    with_auc = y.nunique() == 2 and stratified and enough and not study.pipeline
    auc = "roc_auc" if with_auc else None
    by_risks, *by_classes = TASKS[task].default_metrics
    has_risks = not study.pipeline and "svm" not in model_names(study, task)
    calibrates = study.calibration not in (None, "none")
    # Candidates are compared before they are calibrated, which leaves their AUC as it is.
    first = by_risks if has_risks else auc if calibrates else None
    more = auc, "brier" if calibrates else None, COST if study.costs else None
    return list(dict.fromkeys(filter(None, [study.threshold, first, *by_classes, *more])))


def _predicts_above_zero(study: StudySpec) -> bool:
    tags = tags_of(last_step(_own_pipeline(study)))
    return tags is not None and bool(tags.target_tags.positive_only)


def _rule(study: StudySpec) -> Any:
    if study.rule == "best":
        return dnest.Best()
    if study.simplest is None and (study.pipeline or study.grid):
        raise dnest.InputError(
            "With a grid of your own, the rule one-se must be told which end of a parameter is "
            "simple, as in `simplest: {model__alpha: high}`."
        )
    return dnest.OneSE(study.simplest or presets.preset_simplicity)

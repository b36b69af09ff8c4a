"""From a study's choices to a `NestedCV`."""

from contextlib import suppress
from typing import Any, get_args

import pandas as pd

import dnest
from dnest.api import presets
from dnest.cli.columns.task import decide_task
from dnest.cli.study.choices import COST, draws_candidates, metric_of, search_of
from dnest.cli.study.objects import allow_imports_from, grid_from, pipeline_from, splitter_from
from dnest.cli.study.schema import StudySpec, TaskName
from dnest.procedure.tasks.registry import TASKS

# Keys that are arguments of `NestedCV` as they stand.
_AS_GIVEN = """repeats pooling final seed calibration early_stopping importance weigh_fits
frozen_is_independent max_fits positive"""


def procedure_of(
    study: StudySpec, X: pd.DataFrame, y: pd.Series, task: TaskName, metrics: list[str]
) -> dnest.NestedCV:
    allow_imports_from(study.python_path)
    grid: Any
    if study.pipeline is None:
        estimator, grid = dnest.preset(list(study.model) or None, X, task)
    else:
        estimator, grid = pipeline_from(study.pipeline), [{}]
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
        **study.model_dump(include=set(_AS_GIVEN.split()), exclude_none=True),
    )


def task_of(study: StudySpec, y: pd.Series) -> TaskName:
    """Numbers can be read in several ways, so a preset that suits only one of them settles it."""
    if study.task:
        return study.task
    likeliest: TaskName = "counts" if study.exposure else decide_task(y)
    for task in (likeliest, *get_args(TaskName)) if y.dtype.kind in "iuf" else ():
        with suppress(dnest.InputError):
            model_names(study, task)
            return task
    return likeliest


def model_names(study: StudySpec, task: TaskName) -> list[str]:
    """Empty for a pipeline of the user's."""
    return [] if study.pipeline else presets.preset_names(list(study.model) or None, task)


def default_metrics(study: StudySpec, task: TaskName, y: pd.Series) -> list[str]:
    """The first is the library's default, except for counts and adjusted classifiers."""
    if task == "classification":
        # AUC needs both classes in every outer fold, and a model that ranks.
        stratified = not (study.groups or study.time or study.fold_ids or study.stratify)
        enough = isinstance(study.outer, int) and y.value_counts().min() >= study.outer
        with_auc = y.nunique() == 2 and stratified and enough and not study.pipeline
        auc = "roc_auc" if with_auc else None
        # Candidates are compared before they are calibrated, which leaves their AUC as it is.
        first = study.threshold or (study.calibration and auc)
        more = auc, study.calibration and "brier", COST if study.costs else None
        return list(dict.fromkeys(filter(None, [first, *TASKS[task].default_metrics, *more])))
    # Only the presets for counts are sure to predict above zero, as the deviance needs.
    return list(
        TASKS["regression" if task == "counts" and study.pipeline else task].default_metrics
    )


def _rule(study: StudySpec) -> Any:
    if study.rule == "best":
        return dnest.Best()
    if study.simplest is None and (study.pipeline or study.grid):
        raise dnest.InputError(
            "With a grid of your own, the rule one-se must be told which end of a parameter is "
            "simple, as in `simplest: {model__alpha: high}`."
        )
    return dnest.OneSE(study.simplest or presets.preset_simplicity)

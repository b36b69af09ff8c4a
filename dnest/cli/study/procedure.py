"""From a study's choices to a `NestedCV`."""

from contextlib import suppress
from typing import Any, get_args

import pandas as pd

import dnest
from dnest.api import presets
from dnest.cli.columns.task import decide_task
from dnest.cli.study.choices import COST, draws_candidates, metric_of, search_of
from dnest.cli.study.objects import allow_imports_from, grid_from, pipeline_from, splitter_from
from dnest.cli.study.schema import Study, TaskName
from dnest.procedure.tasks.registry import TASKS


def procedure_of(
    study: Study, X: pd.DataFrame, y: pd.Series, task: TaskName, metrics: list[str]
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
    limit: dict[str, Any] = {} if study.max_fits is None else {"max_fits": study.max_fits}
    named = {name: metric_of(name, study, y) for name in filter(None, [*metrics, study.threshold])}
    return dnest.NestedCV(
        estimator,
        search_of(study, grid),
        outer=splitter_from(study.outer, "outer"),
        inner=splitter_from(study.inner, "inner"),
        repeats=study.repeats,
        scoring=[named[name] for name in metrics],
        rule=_rule(study),
        pooling=study.pooling,
        final=study.final,
        seed=study.seed,
        threshold=study.threshold and named[study.threshold],
        calibration=study.calibration,
        early_stopping=study.early_stopping,
        importance=study.importance,
        weigh_fits=study.weigh_fits,
        frozen_is_independent=study.frozen_is_independent,
        **limit,
    )


def task_of(study: Study, y: pd.Series) -> TaskName:
    """Numbers can be read in several ways, so a preset that suits only one of them settles it."""
    if study.task:
        return study.task
    likeliest: TaskName = "counts" if study.exposure else decide_task(y)
    for task in (likeliest, *get_args(TaskName)) if y.dtype.kind in "iuf" else ():
        with suppress(dnest.InputError):
            model_names(study, task)
            return task
    return likeliest


def model_names(study: Study, task: TaskName) -> list[str]:
    """Empty for a pipeline of the user's."""
    return [] if study.pipeline else presets.preset_names(list(study.model) or None, task)


def default_metrics(study: Study, task: TaskName, y: pd.Series) -> list[str]:
    """The first is the library's default, except for counts and adjusted classifiers."""
    if task == "classification":
        # AUC needs both classes in every outer fold, and a model that ranks.
        stratified = not (study.groups or study.time or study.fold_ids or study.stratify)
        enough = isinstance(study.outer, int) and y.value_counts().min() >= study.outer
        with_auc = y.nunique() == 2 and stratified and enough and not study.pipeline
        usual = [*TASKS[task].default_metrics, *["roc_auc"] * bool(with_auc)]
        # Candidates are compared before they are calibrated, which leaves their AUC as it is.
        first = ["roc_auc"] * bool(with_auc and study.calibration)
        first = [study.threshold] if study.threshold else first
        more = ["brier"] * bool(study.calibration) + [COST] * bool(study.costs)
        return list(dict.fromkeys([*first, *usual, *more]))
    # Only the presets for counts are sure to predict above zero, as the deviance needs.
    return list(
        TASKS["regression" if task == "counts" and study.pipeline else task].default_metrics
    )


def _rule(study: Study) -> Any:
    if study.rule == "best":
        return dnest.Best()
    if study.simplest is None and (study.pipeline or study.grid):
        raise dnest.InputError(
            "With a grid of your own, the rule one-se must be told which end of a parameter is "
            "simple, as in `simplest: {model__alpha: high}`."
        )
    return dnest.OneSE(study.simplest or presets.preset_simplicity)

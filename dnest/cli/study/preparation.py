"""From a study and its table to a plan: the columns, task, models and metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

import dnest
from dnest.cli.columns.blocks import of_kind, text_columns
from dnest.cli.columns.checks.suspicion import Suspicion
from dnest.cli.columns.checks.suspicions import find_suspicions, stop_if_evident
from dnest.cli.columns.roles import ColumnRoles
from dnest.cli.columns.task import as_target_of, describe_task
from dnest.cli.output import console
from dnest.cli.study.categories import categories_for
from dnest.cli.study.genotypes import table_and_columns
from dnest.cli.study.procedure import (
    default_metrics,
    model_names,
    procedure_of,
    task_of,
    with_liability,
)
from dnest.cli.study.schema import StudySpec, TaskName
from dnest.data.files import Category, Table, as_categories, read_table
from dnest.errors import Arg, Message, some
from dnest.views.words import counted

_IMBALANCED = 0.8  # the commonest class's share, from which accuracy says little


@dataclass(frozen=True, eq=False)
class Prepared:
    study: StudySpec  # with the task, models and metrics that were decided
    columns: ColumnRoles
    plan: dnest.Plan
    facts: dict[str, Any]  # what --json tells of the table, and of what was decided
    alleles: dict[str, str]  # of PLINK markers
    categories: dict[str, Category]  # of the features that the pipeline gets as such


def read_data(study: StudySpec) -> Table:
    may_be_status = study.task in (None, "classification") and 0 not in study.not_missing
    status = [study.target] if may_be_status else []
    return read_table(study.data, study.read.options(), status=status, markers=False)


def prepare(study: StudySpec, table: Table, stops: bool = True) -> Prepared:
    """Says what it decides before it plans, since that is often the cause of a refusal.

    Without `stops`, an evident fault of the table is only warned of.
    """
    table, columns = table_and_columns(study, table)
    observed = columns.of("target")
    task = task_of(study, columns)
    if study.exposure and task == "classification":
        raise dnest.InputError("--exposure is for counts and amounts, not for classification.")
    if study.prevalence and task != "classification":
        raise dnest.InputError(f"--prevalence is for cases and controls, and the task is {task}.")
    y = as_target_of(task, observed)
    models = model_names(study, task)
    chosen = list(study.metric) or default_metrics(study, task, y, columns)
    metrics = with_liability(chosen, study.prevalence)
    n_markers = 0 if table.on_disk is None else table.on_disk.n_markers
    n_columns = table.frame.shape[1] + n_markers
    stops = stops and study.defaults != "0.1"
    suspicions = find_suspicions(study, columns, y, task)
    notes = [
        f"Read {counted(len(table.frame), 'row')} and {counted(n_columns, 'column')} "
        f"from {study.data.name}.",
        *_of_reader(table, study, suspicions),
        f"Task: {describe_task(task, y)}." + ("" if study.task else " --task overrides this."),
        *on_rows(columns),
        *columns.notes,
        *_on_columns(columns),
        f"Model: {' or '.join(models) or 'the pipeline of the study'}, tuned by {metrics[0]}.",
    ]
    if study.defaults == "0.1":
        notes.append("The study has the defaults of dnest 0.1; --defaults 0.2 gives today's.")
    warnings = [
        *(one.text for one in suspicions if not (stops and one.evident)),
        *_on_design(study, columns, task, y, metrics[0]),
    ]
    console.say(notes_as_text(notes, warnings))
    if stops:
        stop_if_evident(suspicions)
    facts = {
        "task": task,
        "target": y.name,
        "models": models,
        "metric": metrics[0],
        "n_rows": len(y),
        "n_rows_without_target": columns.n_without_target,
        "features": columns.features().columns.tolist(),
        "n_markers_on_disk": n_markers,
        "left_out": columns.left_out,
        "roles": columns.roles,
        "notes": notes,
        "warnings": warnings,
    }
    categories = categories_for(study, columns.X, table)
    X = columns.features(as_categories(columns.X, categories))
    try:
        with console.warnings_kept(notes, warnings):
            plan = _planned(procedure_of(study, columns, y, task, metrics), X, columns, y)
    except dnest.InputError as error:
        if study.metric or not study.threshold:
            raise
        raise dnest.InputError(Message(error).naming("scoring", Arg("threshold"))) from None
    facts["positive"] = plan.positive
    decided: dict[str, Any] = {"task": task, "model": tuple(models), "metric": tuple(chosen)}
    decided["positive"] = plan.positive
    outer, inner = plan.n_folds
    decided |= {"outer": study.outer or (None if study.fold_ids else outer)}
    decided |= {"inner": study.inner or inner}
    alleles = dict(zip(table.genotypes, table.alleles, strict=True))
    return Prepared(study.model_copy(update=decided), columns, plan, facts, alleles, categories)


def notes_as_text(notes: list[str], warnings: list[str]) -> str:
    return "\n".join([*notes, *(f"Warning: {warning}" for warning in warnings)])


def _planned(procedure: dnest.NestedCV, X: Any, columns: ColumnRoles, y: pd.Series) -> dnest.Plan:
    per_row = {
        "groups": columns.of("groups"),
        "sample_weight": columns.weights(),
        "stratify": columns.of("stratify"),
        "time": columns.times(),
        "subjects": columns.of("subjects"),
        "fold_ids": columns.of("fold_ids"),
    }
    # Without an index they go by position, so X's index is free to name the rows.
    given = {name: values.to_numpy() for name, values in per_row.items() if values is not None}
    return procedure.plan(
        X.set_axis(columns.row_labels()), columns.per_exposure(y).to_numpy(), **given
    )


def _of_reader(table: Table, study: StudySpec, suspicions: list[Suspicion]) -> list[str]:
    """Its notes, but for those on a code for missing that is settled or has its own message."""
    told = " ".join(one.text for one in suspicions)
    told += "".join(f" --missing={code:g}." for code in study.not_missing)
    advised = tuple(word for word in told.split() if word.startswith("--missing="))
    return [note for note in table.notes if not note.endswith(advised)]


def on_rows(columns: ColumnRoles) -> Iterator[str]:
    if columns.n_without_target:
        yield f"Left out, for a missing target: {counted(columns.n_without_target, 'row')}."
    if columns.n_without_claims:
        yield (
            f"Left out, for an amount of 0: {counted(columns.n_without_claims, 'row')}. The model "
            "predicts the amount where there is one; --task tweedie predicts it for every row."
        )
    if exposure := columns.roles.get("exposure"):
        yield f"The model predicts the target per unit of {exposure[0]!r}, which weighs the rows."


def _on_columns(columns: ColumnRoles) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in columns.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        listed = "; ".join(f"{some(names)} ({reason})" for reason, names in by_reason.items())
        yield f"Columns left out: {listed}. --keep brings one back."
    X = columns.X
    labels, dates = text_columns(X), of_kind(X, "mM")
    kinds = {
        "numeric": X.columns.difference([*labels, *dates], sort=False).tolist(),
        "categorical": labels,
        "of dates": dates,
    }
    parts = [f"{len(names):,} {kind} ({some(names, 12)})" for kind, names in kinds.items() if names]
    if columns.on_disk is not None:
        parts.append(f"{counted(columns.on_disk.n_markers, 'marker')}, which stay on disk")
    yield f"Features: {'; '.join(parts)}."
    if covariates := columns.roles.get("covariates"):
        yield f"Covariates, which no linear preset penalizes: {some(covariates, 12)}."


def _on_design(
    study: StudySpec, columns: ColumnRoles, task: TaskName, y: pd.Series, metric: str
) -> Iterator[str]:
    if task == "counts" and (weights := columns.roles.get("weights")) and (y % 1 == 0).all():
        yield (
            f"--weights makes a row count for more, but does not scale its count. If "
            f"{weights[0]!r} is the time at risk, give it as --exposure instead."
        )
    if task != "classification":
        return
    shares = y.value_counts(normalize=True)
    if shares.iloc[0] >= _IMBALANCED and metric in ("accuracy", "error"):
        yield (
            f"Always guessing {some(shares.index[:1])} is right for {shares.iloc[0]:.1%} of "
            f"the rows, so {metric} says little. Consider --metric "
            f"{'roc_auc' if len(shares) == 2 else 'balanced_accuracy'} or log_loss."
        )
    needs_threshold = len(shares) == 2 and metric.partition(":")[0] in ("f1", "balanced_accuracy")
    if shares.iloc[0] >= _IMBALANCED and needs_threshold and not study.threshold:
        yield (
            f"Few risks of so rare a class pass 0.5, so {metric} will be low. To tune the cut-off "
            f"inside the folds, give --threshold {metric}."
        )

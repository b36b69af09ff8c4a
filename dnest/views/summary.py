"""A result as plain text that can be pasted into an email."""

import math
import textwrap

import pandas as pd

from dnest.errors import Arg, Message
from dnest.results.finished import FinishedRun, fold_columns
from dnest.views import about, findings
from dnest.views.words import number, settings

_MOST_FOLDS = 25
_WIDTH = 88


def summarize(result: FinishedRun, notes: list[str]) -> str:
    """`notes` are the last paragraphs."""
    record, metrics = result.record, result.metrics
    name = metrics.index[0]
    lines = [f"Nested cross-validation of {findings.pipelines(record, ' → ')}"]
    lines += [*filter(None, [findings.on_positive(record)]), ""]
    for metric, row in metrics.iterrows():
        estimate, interval = findings.estimate_with_interval(row)
        lines.append(f"{metric}: {estimate} ({interval}; {row.direction} is better)")
        detail = f"  {row.combined}"
        if not math.isnan(row.fold_mean):
            spread = "" if math.isnan(row.fold_sd) else f", sd {number(row.fold_sd)}"
            detail += f"; fold mean {number(row.fold_mean)}{spread}"
        lines += wrap(cause, "  ") if (cause := row.get("cause")) else [detail]
        if baseline := findings.against_baseline(result, metric):
            lines += wrap(baseline, "  ")
        if covariates := findings.against_covariates(record, metric):
            lines += wrap(covariates, "  ")
        if metric in record.credits_fold_differences:
            lines += wrap(findings.pooled_caution(metric, row), "  ")
    behind = findings.shortfall(result)
    lines += paragraphs(
        behind and f"By {name}, this is {behind} the baseline.",
        findings.on_covariates(result),
        findings.on_accepted_changes(record),
        findings.on_permutations(record),
        _assessed(result, name),
    )
    lines += ["", *_winners(result.folds)]
    if (final := findings.final_settings(record)) and record.final_inner_score is not None:
        lines += ["", f"Final model, tuned and fitted on all rows: {final}"]
        lines += wrap(
            f"Its tuned {name} of {number(record.final_inner_score)} is optimistic by "
            "construction; report the estimate above.",
            "  ",
        )
    lines += paragraphs(findings.on_importance(result), findings.on_stability(result), *notes)
    return "\n".join(lines)


def failure_note(result: FinishedRun) -> str | None:
    return findings.on_failures(result, "; see ", Arg("result.failures"))


def notes_on_fits(result: FinishedRun) -> list[str]:
    """The summary's paragraphs on failures and warnings."""
    notes = [note] if (note := failure_note(result)) else []
    if not result.warnings.empty:
        counts = result.warnings.category.value_counts()
        kinds = ", ".join(f"{n:,} {category}" for category, n in counts.items())
        notes.append(Message(f"Fits gave warnings ({kinds}); see ", Arg("result.warnings"), "."))
    return notes


def paragraphs(*texts: str | None) -> list[str]:
    return [line for text in texts if text for line in ("", *wrap(text))]


def wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)


def _assessed(result: FinishedRun, metric: str) -> str:
    record, folds = result.record, result.folds
    weighted = about.weighted(record)
    n = record.n_candidates
    scored = f"{n:,} candidates were" if n > 1 else "1 candidate was"
    if search := record.search:
        scored = f"candidates from {search['description']} were"
    sentences = [
        f"This assesses the whole tuning procedure when trained on {findings.training_size(folds)} "
        f"of the {record.n_rows:,} rows, not any one model.",
        f"Outer loop: {findings.outer_design(result)}.",
        about.subjects(record),
        f"In each, {scored} scored by {metric} on {findings.inner_design(record)}.",
        *findings.choices(record),
        weighted and f"{weighted.capitalize()} are weighted.",
        f"Seed {record.seed}.",
    ]
    return " ".join(filter(None, sentences))


def _winners(folds: pd.DataFrame) -> list[str]:
    winners = folds.params.map(settings)
    if len(folds) > _MOST_FOLDS:
        return ["Folds won", *(f"{n:9,}  {text}" for text, n in winners.value_counts().items())]
    shown = folds[fold_columns(folds)]
    figures = {name: shown[name].map(number) for name in ("score", "threshold") if name in shown}
    table = shown.assign(**figures).to_string(index=False)
    rows = zip(table.splitlines(), ["winner", *winners], strict=True)
    return [f"{row}  {winner}" for row, winner in rows]

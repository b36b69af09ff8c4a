"""The top of the page: the estimate, the baseline, and what they do and do not say."""

import math
from typing import Any

from dnest.results.finished import FinishedRun, baseline_of, first_metric
from dnest.views import about, findings
from dnest.views.methods import spelled_out
from dnest.views.words import counted, is_interval, number, span

_VERDICTS = {
    "better": "Better than the baseline",
    "worse": "Worse than the baseline",
    "unclear": "Not clearly better than the baseline",
    "untested": "Ahead of the baseline, with no interval to confirm it",
}


def lead(result: FinishedRun) -> dict[str, Any]:
    record, metric, row = result.record, first_metric(result), result.metrics.iloc[0]
    estimate, interval = findings.estimate_with_interval(row)
    cautions = [
        findings.pooled_caution(name, result.metrics.loc[name])
        for name in record.credits_fold_differences
    ]
    further = (
        findings.on_covariates(result),
        findings.on_positive(record),
        findings.on_permutations(record),
        findings.on_accepted_changes(record),
    )
    return {
        "model": findings.pipelines(record, " → "),
        "rows": counted(record.n_rows, "row"),
        "design": findings.outer_design(result),
        "metric": spelled_out(metric),
        "direction": row.direction,
        "estimate": "undefined" if math.isnan(row.estimate) else estimate,
        "interval": interval,
        "baseline": _baseline(result),
        "scope": (
            "This figure assesses the whole procedure, tuning included, when it is trained on "
            f"{findings.training_size(result.folds)} of the {record.n_rows:,} rows and applied "
            "to held-out rows. It does not assess any one fitted model, data from another "
            "population, or anything done to the data before this run."
        ),
        "further": [*cautions, *filter(None, further)],
        "choices": findings.choices(record),
        "search": (record.search or {}).get("description"),
        "stability": findings.on_stability(result),
        "final": findings.final_settings(record),
        "weighted": about.weighted(record),
    }


def _baseline(result: FinishedRun) -> dict[str, Any] | None:
    metric = first_metric(result)
    if (row := baseline_of(result, metric)) is None:
        return None
    return {
        "estimate": number(row.estimate),
        "model": about.baseline(result.record, metric),
        "difference": "undefined" if math.isnan(row.difference) else number(row.difference),
        "interval": span(row.low, row.high) if is_interval(row.low, row.high) else None,
        "verdict": _VERDICTS.get(findings.verdict(result) or ""),
    }

"""A validation in words, for the summary and the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dnest.results.new_data.validating import Validated
from dnest.views import findings
from dnest.views.markers import describe_coverage
from dnest.views.summary import paragraphs, wrap
from dnest.views.words import counted

TRAINING_DATA = (
    "This is the training data. The model was fitted on these rows, so the figures are optimistic "
    "and are no validation. Report the nested estimate."
)
SCOPE = (
    "The model is fixed, so the intervals reflect only the sampling of these {}. The nested "
    "estimate is for the whole procedure, in the population of the training rows."
)
_IDEALS = {
    "observed_over_expected": "1; above it, risks are too low",
    "actual_over_expected": "1; above it, predictions are too low",
    "slope": "1; below it, predictions are too extreme",
    "intercept": "0; above it, predictions are too low",
}


def describe_rows(validation: Validated) -> str:
    rows, positive = validation.predictions, validation.record.positive
    text = counted(len(rows), "row")
    if "group" in rows:
        text += f" in {counted(rows['group'].nunique(), 'group')}"
    if positive is not None:
        text += f", {(rows.y_true == positive).sum():,} of them {positive!r}"
    return text + (", weighted" if "weight" in rows else "")


def scope(validation: Validated) -> str:
    rows = validation.predictions
    return SCOPE.format("groups" if "group" in rows and rows["group"].nunique() > 1 else "rows")


def cautions(validation: Validated) -> list[str]:
    return [*([TRAINING_DATA] if validation.is_training_data else []), *validation.cautions]


def nested(row: Any) -> tuple[str, str] | None:
    """The nested estimate and its interval, from a row of `Validation.metrics`."""
    if pd.isna(row.nested_estimate):
        return None
    return findings.estimate_with_interval(row.filter(like="nested_").rename(lambda n: n[7:]))


def ideal(aspect: str) -> str:
    return _IDEALS[aspect.partition(":")[0]]


def summarize(validation: Validated) -> str:
    lines = [f"Validation of the final model on {describe_rows(validation)}"]
    lines += filter(None, [findings.on_positive(validation.record)])
    found = validation.markers and describe_coverage(validation.markers)
    lines += [*paragraphs(found or None, *cautions(validation)), ""]
    for name, row in validation.metrics.iterrows():
        lines += _figure(str(name), row, f"; {row.direction} is better")
        if beside := nested(row):
            lines.append("  nested cross-validation: {} ({})".format(*beside))
    lines += ["", "Calibration"] if len(validation.calibration) else []
    for name, row in validation.calibration.iterrows():
        lines += [*_figure(str(name), row, ""), f"  ideal: {ideal(str(name))}"]
    return "\n".join([*lines, *paragraphs(scope(validation))])


def _figure(name: str, row: Any, remark: str) -> Iterator[str]:
    if cause := row.get("cause"):
        yield from (f"{name}: undefined", *wrap(cause, "  "))
    else:
        estimate, interval = findings.estimate_with_interval(row)
        yield f"{name}: {estimate} ({interval}{remark})"

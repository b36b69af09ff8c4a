"""What a study chose beside its candidates, in the words that summaries and reports use."""

from typing import Any

from dnest.procedure.study import Study

_CALIBRATIONS = {
    "sigmoid": "a sigmoid (Platt scaling)",
    "isotonic": "isotonic regression",
    "temperature": "temperature scaling",
}
_SOURCE = "the winner's predictions for the inner validation rows"


def describe_choices(study: Study) -> dict[str, Any]:
    adjusting = study.adjusting
    how, metric = (adjusting.calibration, adjusting.threshold) if adjusting else (None, None)
    return {
        "search": study.search,
        "threshold": metric and f"chosen for the best {metric.name} on {_SOURCE}",
        "calibration": how and f"calibrated by {_CALIBRATIONS[how]} on {_SOURCE}",
        "early_stopping": _stopping(study),
    }


def _stopping(study: Study) -> str | None:
    stopping = next((t.stopping for t in study.candidates.templates if t.stopping), None)
    if stopping is None:
        return None
    share = f"{stopping.fraction:.0%}" if stopping.fraction else "part"
    if study.design.time_ordered:
        return f"stopped early on the latest {share} of each fit's own training rows"
    whole = ", in whole groups" * (study.design.separation.groups is not None)
    return f"stopped early on a random {share} of each fit's own training rows{whole}"

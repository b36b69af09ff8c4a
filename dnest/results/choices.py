"""A study's steps and choices, in the words that summaries and reports use."""

from typing import Any

from dnest.procedure.estimators.traits import class_name, steps
from dnest.procedure.study import Study

_CALIBRATIONS = {
    "sigmoid": "a sigmoid (Platt scaling)",
    "isotonic": "isotonic regression",
    "temperature": "temperature scaling",
}
# dnest's own classes mean nothing to the reader of a paper.
_OWN_STEPS = {
    "dnest.TableEncoder": "mean imputation and one-hot encoding",
    "dnest.RelativeElasticNet": "{penalty} regression",
    "dnest.RelativeLogistic": "{penalty} logistic regression",
    "dnest.RelativePoisson": "{penalty} Poisson regression",
    "dnest.RelativeSVC": "a support vector classifier with an RBF kernel",
    "dnest.RelativeSVR": "support vector regression with an RBF kernel",
}
_TIES = "the first of the tied candidates in the order of the grid wins"
_SOURCE = "the winner's predictions for the inner validation rows"


def describe_choices(study: Study) -> dict[str, Any]:
    adjusting = study.adjusting
    how, metric = (adjusting.calibration, adjusting.threshold) if adjusting else (None, None)
    return {
        "steps": _steps(study),
        "ties": _TIES if hasattr(study.rule, "description") else None,
        "search": study.search,
        "threshold": metric and f"chosen for the best {metric.name} on {_SOURCE}",
        "calibration": how and f"calibrated by {_CALIBRATIONS[how]} on {_SOURCE}",
        "early_stopping": _stopping(study),
    }


def _steps(study: Study) -> list[list[str]]:
    tuned: dict[Any, set[str]] = {}
    for recipe in study.candidates.recipes:
        tuned.setdefault(recipe.template, set()).update(recipe.params)
    pipelines = (
        tuple(
            _describe(step, f"{prefix}l1_ratio" in tuned.get(template, ()))
            for prefix, step in steps(template.estimator)
        )
        for template in study.candidates.templates
    )
    return [list(pipeline) for pipeline in dict.fromkeys(pipelines)]


def _describe(step: Any, tunes_mix: bool) -> str:
    """The class, and the classes inside it. The values of parameters are the grid's to tell."""
    if words := _OWN_STEPS.get(class_name(step)):
        mix: Any = None if tunes_mix else getattr(step, "l1_ratio", None)
        return words.format(penalty={0: "ridge", 1: "lasso"}.get(mix, "elastic-net"))
    inside = (value for value in step.get_params().values() if hasattr(value, "fit"))
    names = dict.fromkeys(type(part).__name__ for part in inside)
    names.pop("Pipeline", None)
    return type(step).__name__ + (f"({', '.join(names)})" if names else "")


def _stopping(study: Study) -> str | None:
    stopping = next((t.stopping for t in study.candidates.templates if t.stopping), None)
    if stopping is None:
        return None
    share = f"{stopping.fraction:.0%}" if stopping.fraction else "part"
    if study.design.time_ordered:
        return f"stopped early on the latest {share} of each fit's own training rows"
    whole = ", in whole groups" * (study.design.separation.groups is not None)
    return f"stopped early on a random {share} of each fit's own training rows{whole}"

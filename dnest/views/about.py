"""The record of a run in words: a phrase for each fact, and `Result.about`, which has them all."""

from typing import Any

from dnest.results.record import RunRecord, StepFacts

_FOLDS = {
    "predefined": "predefined folds",
    "given": "given splits",
    "aligned": "folds aligned with the outer ones",
}
_RULES = {
    "best": "the one with the best score",
    "one_se": "the simplest within one standard error of the best",
}
_CALIBRATIONS = {
    "logistic": "logistic recalibration",
    "sigmoid": "a sigmoid (Platt scaling)",
    "isotonic": "isotonic regression",
    "temperature": "temperature scaling",
}
# The names of dnest's own classes would mean nothing to the reader of a paper.
_OWN_STEPS = {
    "dnest.TableEncoder": "mean imputation and one-hot encoding",
    "dnest.TableEncoder(task)": "imputation, transformation and encoding",
    "dnest.Clumping": "a polygenic score by clumping and thresholding",
    "dnest.PolygenicLasso": "a polygenic score by {} regression",
    "dnest.GBLUP": "a polygenic score by GBLUP",
    "dnest.RelativeElasticNet": "{} regression",
    "dnest.RelativeLogistic": "{} logistic regression",
    "dnest.RelativePoisson": "{} Poisson regression",
    "dnest.RelativeTweedie": "{} Tweedie regression",
    "dnest.RelativeTweedie(power=2)": "{} gamma regression",
    "dnest.RelativeForestRegressor": "a random forest",
    "dnest.RelativeBoostingRegressor": "histogram gradient boosting",
    "dnest.RelativeSVC": "a support vector classifier with an RBF kernel",
    "dnest.RelativeSVR": "support vector regression with an RBF kernel",
}
_PENALTIES: dict[float | None, str] = {0: "ridge", 1: "lasso"}
_SOURCE = "on the winner's predictions for the inner validation rows"
# The fields of the record that `about` shows as they are.
_PLAIN = """estimator n_rows n_candidates n_inner seed versions credits_fold_differences
    final_params final_inner_score final_threshold n_rechecked permutation_test search pooling task
    classes positive stability scoring partitions time_ordered y_fields digests accepted_changes"""


def as_dict(record: RunRecord) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _PLAIN.split()} | {
        "outer": folds(record.outer, record),
        "inner": folds(record.inner, record),
        "subjects": subjects(record),
        "steps": steps(record),
        "rule": rule(record.rule),
        "ties": ties(record),
        "weighted": weighted(record),
        "threshold": threshold(record),
        "calibration": calibration(record),
        "early_stopping": early_stopping(record),
        "baseline": baseline(record),
        "layout_order": layout_order(record),
    }


def folds(kind: str, record: RunRecord) -> str:
    if kind in ("shuffled", "stratified", "time-ordered"):
        return f"{kind} folds{' of whole groups' if record.grouped else ''}"
    return _FOLDS.get(kind, f"splits from {kind}")


def subjects(record: RunRecord) -> str | None:
    """A sentence on whom a time-ordered estimate is for."""
    if record.known_subjects is not None:
        return (
            "Subjects recur over time: a subject's earlier rows could train a model that was "
            f"tested on its later ones, as was the case for {record.known_subjects:.0%} of the "
            "held-out rows."
        )
    if record.grouped and record.outer == "time-ordered":
        return "No group under test had earlier rows in training, so this is for new groups."
    return None


def steps(record: RunRecord) -> list[list[str]]:
    pipelines = dict.fromkeys(tuple(map(_step, pipeline)) for pipeline in record.steps)
    return list(map(list, pipelines))


def _step(step: StepFacts) -> str:
    if words := _OWN_STEPS.get(step["name"]):
        return words.format(_PENALTIES.get(step["l1_ratio"], "elastic-net"))
    return step["name"] + (f"({', '.join(step['inside'])})" if step["inside"] else "")


def rule(name: str | None) -> str:
    return _RULES.get(name, name) if name else "picked by a rule of the user's"


def ties(record: RunRecord) -> str | None:
    if record.rule == "best" and record.calibration == "logistic":
        return "of tied candidates, the one with the lowest log loss wins"
    return record.rule and "the first of the tied candidates in the order of the grid wins"


def weighted(record: RunRecord) -> str | None:
    what = "fits and scores" if record.weigh_fits else "scores alone"
    return what if record.weighted else None


def threshold(record: RunRecord) -> str | None:
    return record.threshold_metric and f"chosen for the best {record.threshold_metric} {_SOURCE}"


def calibration(record: RunRecord) -> str | None:
    return record.calibration and f"calibrated by {_CALIBRATIONS[record.calibration]} {_SOURCE}"


def early_stopping(record: RunRecord) -> str | None:
    if not record.stops_early:
        return None
    share = "part" if record.stopping_share is None else f"{record.stopping_share:.0%}"
    rows = f"{share} of each fit's own training rows"
    if record.time_ordered:
        return f"stopped early on the latest {rows}"
    return f"stopped early on a random {rows}{', in whole groups' if record.grouped else ''}"


def baseline(record: RunRecord, metric: str | None = None) -> str | None:
    """The no-skill model of one metric, or of all."""
    used = {one: names for one, names in record.baselines.items() if metric in (None, *names)}
    parts = [f"{constant} (for {', '.join(names)})" for constant, names in used.items()]
    return f"always predicting {' or '.join(parts if len(used) > 1 else used)}" if used else None


def layout_order(record: RunRecord) -> str:
    return f"by {' and '.join(record.layout_keys)}"

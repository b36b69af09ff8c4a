"""Wrapping parts of an estimator for one fit, and unwrapping those that need nothing after it."""

from typing import Any

from sklearn.metrics import check_scoring

from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.row_params.inner_rows import OnPositions, SearchScorer
from dnest.procedure.estimators.row_params.requests import AFTER_FIT, HOLD_ROWS_OUT, SEARCHES
from dnest.procedure.estimators.row_params.wiring import Wiring
from dnest.procedure.estimators.traits import parts
from dnest.procedure.estimators.wrappers.base import replace_parts
from dnest.procedure.estimators.wrappers.row_params import RowParamsEstimator


def wrap_parts(estimator: Any, wiring: Wiring) -> Any:
    """What to call `fit` on, with `wiring.keywords`."""
    if not wiring.wrapped:
        return estimator
    names = wiring.names_for()
    for prefix, _ in reversed(list(parts(estimator))):  # inner parts first
        path = prefix.removesuffix("__")
        part = own = estimator.get_params()[path] if path else estimator
        inside = wiring.below(prefix)
        if inside.names_for() and class_name(own) in SEARCHES:
            own.scoring = SearchScorer(own.scoring, inside.names_for())
        if inside.names_for() and class_name(own) in HOLD_ROWS_OUT:
            part = OnPositions(own, wiring.keywords)
        if prefix in wiring.wrapped:
            routes, constants = wiring.wrapped[prefix], wiring.fit_params.get(prefix)
            part = RowParamsEstimator(part, routes, names, constants)
        if part is not own:
            estimator = estimator.set_params(**{path: part}) if path else part
    return estimator


def unwrap_parts(fitted: Any, wiring: Wiring) -> Any:
    """The fitted model, with wrappers only where its predictions need per-row values."""
    if not wiring.wrapped:
        return fitted

    def unwrap(part: Any) -> Any:
        if isinstance(scorer := vars(part).get("scoring"), SearchScorer):
            part.scoring = scorer.scoring
            if hasattr(part, "scorer_"):
                part.scorer_ = check_scoring(part.estimator, scorer.scoring)
        done = isinstance(part, RowParamsEstimator) and not part.routes.keys() & set(AFTER_FIT)
        return part.wrapped if done or isinstance(part, OnPositions) else part

    fitted, names = replace_parts(fitted, unwrap), wiring.names_for()
    if not names or isinstance(fitted, RowParamsEstimator):
        return fitted
    return RowParamsEstimator(fitted, {"fit": wiring.keywords}, names, routed=bool(wiring.routed))

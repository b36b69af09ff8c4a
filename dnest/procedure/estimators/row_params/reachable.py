"""Refusing per-row values that a meta-estimator would not pass on to the part that needs them."""

from collections.abc import Collection
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter

from dnest.errors import InputError
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.row_params.deliveries import Deliveries
from dnest.procedure.estimators.row_params.requests import (
    AFTER_FIT,
    HOLD_ROWS_OUT,
    SEARCHES,
    keywords_of,
    routing,
)
from dnest.procedure.estimators.traits import parts
from dnest.procedure.estimators.wrappers.init_score import is_lightgbm
from dnest.procedure.seeds import searched_estimators

# While they are fitted, these never ask a member to predict or transform other rows than it was
# fitted on. Afterwards they hand each member all the rows that they get, in order.
_KEEP_ROWS = frozenset(
    f"sklearn.{name}"
    for name in """ColumnTransformer FeatureUnion TransformedTargetRegressor VotingClassifier
    VotingRegressor BaggingClassifier BaggingRegressor OneVsRestClassifier MultiOutputClassifier
    MultiOutputRegressor RFE SelectFromModel FixedThresholdClassifier""".split()  # noqa: SIM905
)


def check_reachable(estimator: Any, deliveries: Deliveries, constants: Collection[str]) -> None:
    """Refuse values that a wrapper would withhold from a part inside it."""
    inside = dict(parts(estimator))
    for prefix, routes in deliveries.items():
        later = [name for method in AFTER_FIT for name in routes.get(method, {}).values()]
        for_fit = list(routes.get("fit", {}).values())
        sliced = [name for name in for_fit if name not in ("sample_weight", *constants)]
        for path, outer in inside.items():
            if path == prefix or not prefix.startswith(path) or isinstance(outer, Pipeline):
                continue
            # Stacking gives its final estimator all that it is given, whoever requested it.
            if sliced and not later and class_name(outer).startswith("sklearn.Stacking"):
                raise _withheld(sliced[0], inside[prefix], outer)
            if (later or for_fit) and not _passes_on(outer, prefix.removeprefix(path), bool(later)):
                raise _withheld((later or for_fit)[0], inside[prefix], outer)
        for keyword, name in routes.get("fit", {}).items():
            if name not in constants and keyword not in ("sample_weight", "groups"):
                _check_hidden_members(inside[prefix], keyword.rpartition("__")[2], name)


def _passes_on(wrapper: Any, inner: str, after_fit: bool) -> bool:
    """Whether values can reach the part with the prefix `inner`."""
    if not isinstance(router := routing(wrapper), MetadataRouter):
        return False
    if not after_fit:
        return True
    if class_name(wrapper) in HOLD_ROWS_OUT:
        frozen = any(isinstance(part, FrozenEstimator) for _, part in parts(wrapper))
        prefit = isinstance(wrapper.cv, str)
        stacked = inner.startswith("final_estimator__")
        return not (frozen or prefit or stacked or getattr(wrapper, "passthrough", False))
    if class_name(wrapper) in SEARCHES:
        return not list(searched_estimators(wrapper)) and not isinstance(
            wrapper.scoring, list | tuple | set | dict
        )
    if class_name(wrapper).startswith("sklearn."):
        return class_name(wrapper) in _KEEP_ROWS and not getattr(wrapper, "oob_score", False)
    # Another library's wrapper says so in its routing.
    return any(callee in AFTER_FIT for _, pair in router for _, callee in pair.mapping)


def _check_hidden_members(wrapper: Any, keyword: str, name: str) -> None:
    """A `fit` may hand the values to a member whose predictions then lack them."""
    if any(keyword in keywords_of(wrapper, method) for method in AFTER_FIT):
        return
    for outer in (wrapper, *searched_estimators(wrapper)):
        for part in (part for _, part in parts(outer) if part is not wrapper):
            needs = any(keyword in keywords_of(part, method) for method in AFTER_FIT)
            if needs or (keyword == "init_score" and is_lightgbm(part)):
                raise _withheld(name, part, wrapper)


def _withheld(name: str, part: Any, wrapper: Any) -> InputError:
    advice = "Take it out of that wrapper, or make the values a column of X."
    if class_name(wrapper) in SEARCHES:
        advice = "Give its grid to NestedCV instead."
    elif getattr(wrapper, "passthrough", False):
        advice = "Set passthrough=False."
    elif getattr(wrapper, "oob_score", False):
        advice = "Set oob_score=False."
    return InputError(
        f"{type(part).__name__} needs {name!r}, but {type(wrapper).__name__} would call it "
        f"without. {advice}"
    )

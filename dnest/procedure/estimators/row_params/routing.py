"""How values get through wrappers to `fit`, with scikit-learn's metadata routing or without."""

import inspect
from collections.abc import Collection, Iterator
from typing import Any

import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import has_fit_parameter

from dnest.errors import Arg, InputError, Message
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.row_params.deliveries import Deliveries
from dnest.procedure.estimators.row_params.requests import (
    SEARCHES,
    members,
    method_requests,
    routing,
    takes_any_keyword,
)
from dnest.procedure.estimators.traits import last_step, parts, steps
from dnest.procedure.estimators.wrappers.row_params import routing_name

# These wrappers hand their keyword arguments straight on to the estimator inside.
_FORWARDS_KEYWORDS = (*SEARCHES, "sklearn.TransformedTargetRegressor", "sklearn.RFE")
# These hand on `sample_weight` alone, although their `fit` does not name it.
_FORWARDS_WEIGHTS = ("sklearn.Voting", "sklearn.Stacking")
UNWEIGHTED_FITS = Message(
    Arg("weigh_fits", "pass weigh_fits=False to NestedCV"), " to weigh the scores alone"
)


def weight_deliveries(
    estimator: Any, others: Collection[str], path: str = ""
) -> Iterator[tuple[str, str]]:
    """The prefixes and keywords that carry weights to the last step and to its members.

    `others` are the prefixes of parts that are given other values. A wrapper round one of them
    runs with routing, so that its members must be addressed one by one.
    """
    *_, (prefix, last) = steps(estimator, path)
    if "sample_weight" in method_requests(last):
        return
    inner = [(prefix + p, part) for p, part in parts(last) if p]
    routed = any(p in others or "sample_weight" in method_requests(part) for p, part in inner)
    keyword = _weight_keyword(last)
    yield prefix, "sample_weight" if routed or keyword is None else keyword
    if routed or keyword is None:
        for name, member in members(last).items():
            if _takes_weights(member):
                yield from weight_deliveries(member, others, f"{prefix}{name}__")


def _weight_keyword(estimator: Any) -> str | None:
    """The keyword that carries weights to the last step; None if only routing can."""
    prefix, last = list(steps(estimator))[-1]
    named = has_fit_parameter(last, "sample_weight")
    if not (named or takes_any_keyword(last)):
        raise InputError(
            Arg("sample_weight"),
            f" was given, but {type(last).__name__}.fit takes no weights. Use an estimator that "
            "does, or ",
            UNWEIGHTED_FITS,
            ".",
        )
    # A wrapper that names the weights has a use for them even if a member has none.
    weighed = [m for m in members(last).values() if not named or _takes_weights(m)]
    if class_name(last).startswith("sklearn.Bagging"):
        weighed = []  # it draws each member's rows by weight
    inner = {_weight_keyword(member) for member in weighed}
    if class_name(last) in _FORWARDS_KEYWORDS and len(inner) == 1:
        keyword = inner.pop()
        return keyword and prefix + keyword
    forwards = named or class_name(last).startswith(_FORWARDS_WEIGHTS)
    plain = not inner or (forwards and inner == {"sample_weight"})
    return prefix + "sample_weight" if plain else None


def _takes_weights(estimator: Any) -> bool:
    last = last_step(estimator)
    return has_fit_parameter(last, "sample_weight") or takes_any_keyword(last)


def needs_routing(estimator: Any, deliveries: Deliveries) -> bool:
    """Whether step prefixes are not enough: a part inside a wrapper has its own requests."""
    direct = dict(steps(estimator))
    weighed = [p for p, routes in deliveries.items() if "sample_weight" in routes.get("fit", {})]
    return any(prefix not in direct for prefix in deliveries) or any(
        getattr(part, "transform_input", None)
        or (
            p not in direct
            and p.startswith(tuple(weighed))
            and "sample_weight" in method_requests(part)
        )
        for p, part in parts(estimator)
    )


def unrouted_parts(estimator: Any, deliveries: Deliveries) -> list[str]:
    """The outermost wrappers and cross-validating steps that have nothing to route.

    Routing is a global switch that changes what these do: TargetEncoder and AdaBoost fail, bagging
    resamples where it would weigh, and searches score without weights. They run with it off.
    """
    found: list[str] = []
    for prefix, part in parts(estimator):
        if not prefix or prefix.startswith(tuple(found)) or isinstance(part, Pipeline):
            continue
        routes = any(other.startswith(prefix) and other != prefix for other in deliveries) or any(
            path and "sample_weight" in method_requests(inner) for path, inner in parts(part)
        )
        if not (routes or isinstance(routing(part), MetadataRequest)):
            found.append(prefix)
    return found


def request_all(estimator: Any, deliveries: Deliveries, wrapped: Collection[str]) -> None:
    """Answer the requests that the user left open, as routing insists.

    The parts with a prefix in `wrapped` are left alone: their wrappers answer for them.
    """
    weighs = any("sample_weight" in r.get("fit", {}).values() for r in deliveries.values())
    with sklearn.config_context(enable_metadata_routing=True):
        for prefix, part in parts(estimator):
            if isinstance(part, FrozenEstimator) or prefix.startswith(tuple(wrapped)):
                continue  # a frozen one is the user's own object
            if request := getattr(part, "set_fit_request", None):
                given = deliveries.get(prefix, {}).get("fit", {})
                # CalibratedClassifierCV routes sample_weight=None, and fails if all decline it.
                unasked = (
                    {"self"} if weighs or "sample_weight" in given else {"self", "sample_weight"}
                )
                for keyword in sorted(inspect.signature(request).parameters.keys() - unasked):
                    if keyword not in method_requests(part):
                        request(**{keyword: keyword in given and routing_name(given[keyword])})
            if weighs:
                _weigh_own_scores(part)


def _weigh_own_scores(part: Any) -> None:
    """A search among the steps scores with weights, as it does without routing."""
    if (request := getattr(part, "set_score_request", None)) and _names_weights(request):
        request(sample_weight=True)
    if isinstance(scoring := getattr(part, "scoring", None), str) and members(part):
        part.set_params(scoring=get_scorer(scoring).set_score_request(sample_weight=True))


def _names_weights(function: Any) -> bool:
    return "sample_weight" in inspect.signature(function).parameters

"""Which method of which part of an estimator is owed which of the user's values."""

import inspect
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object

from dnest.data.checks import OFFSETS
from dnest.errors import InputError, suggest
from dnest.procedure.estimators.traits import class_name, is_estimator, parts, steps
from dnest.procedure.estimators.wrappers.init_score import inverse_link, is_lightgbm
from dnest.procedure.estimators.wrappers.row_params import PREDICTING, has_own_fit_transform
from dnest.procedure.seeds import searched_estimators

# A part's prefix -> method -> keyword -> the name that the user gave the values.
Deliveries = dict[str, dict[str, dict[str, str]]]
AFTER_FIT = ("transform", *PREDICTING)
# While they are fitted, these never ask a member to predict or transform other rows than it was
# fitted on. Afterwards they hand each member all the rows that they get, in order.
_KEEP_ROWS = frozenset(
    f"sklearn.{name}"
    for name in """ColumnTransformer FeatureUnion TransformedTargetRegressor VotingClassifier
    VotingRegressor BaggingClassifier BaggingRegressor OneVsRestClassifier MultiOutputClassifier
    MultiOutputRegressor RFE SelectFromModel FixedThresholdClassifier""".split()  # noqa: SIM905
)
# These predict for held-out rows while they are fitted. See `inner_rows`.
HOLD_ROWS_OUT = (
    "sklearn.CalibratedClassifierCV",
    "sklearn.TunedThresholdClassifierCV",
    "sklearn.StackingClassifier",
    "sklearn.StackingRegressor",
)
SEARCHES = ("sklearn.GridSearchCV", "sklearn.RandomizedSearchCV")


def routing(part: Any) -> Any:
    """None for a part that has no say: a frozen one, or one that cannot describe its routing."""
    try:
        return None if isinstance(part, FrozenEstimator) else get_routing_for_object(part)
    except (NotImplementedError, RecursionError):  # AdaBoost, and RidgeCV with its default scorer
        return None


def requests_of(part: Any) -> dict[str, dict[str, Any]]:
    """What the user said with `set_<method>_request`: method -> keyword -> name, or False."""
    if isinstance(part, FrozenEstimator):
        return requests_of(part.estimator) | {"fit": {}}
    request = None if type(part) is Pipeline else routing(part)
    if isinstance(request, MetadataRouter) and not class_name(part).startswith("sklearn."):
        request = next((pair.router for name, pair in request if name == "$self_request"), None)
    if not isinstance(request, MetadataRequest):
        return {}
    methods = (m for m in ("fit", *AFTER_FIT, "score") if hasattr(request, m))
    return {
        m: {
            k: k if v is True else v
            for k, v in getattr(request, m).requests.items()
            if v is not None
        }
        for m in methods
    }


def answers(part: Any, method: str = "fit") -> dict[str, Any]:
    return requests_of(part).get(method, {})


def keywords_of(part: Any, method: str) -> dict[str, inspect.Parameter]:
    """The parameters that a method names, after X. Empty if there is no such method."""
    if not hasattr(part, method):
        return {}
    parameters = list(inspect.signature(getattr(part, method)).parameters.values())[1:]
    return {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def takes_any_keyword(part: Any, method: str = "fit") -> bool:
    if not hasattr(part, method):
        return False
    parameters = inspect.signature(getattr(part, method)).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def members(step: Any) -> dict[str, Any]:
    """The predictors inside a wrapper that can route arguments to them."""
    if not isinstance(routing(step), MetadataRouter):
        return {}
    return {
        name: value
        for name, value in step.get_params().items()
        if "__" not in name and is_estimator(value) and hasattr(value, "predict")
    }


def find_deliveries(
    estimator: Any, names: Collection[str], constants: Collection[str]
) -> Deliveries:
    """For the per-row values `names` and the `fit_params` named `constants`.

    Weights are here only where they are requested.
    """
    found: Deliveries = defaultdict(lambda: defaultdict(dict))
    inside = dict(parts(estimator))
    for prefix, step in steps(estimator):
        if "groups" in names and "groups" in keywords_of(step, "fit"):
            found[prefix]["fit"]["groups"] = "groups"
    for prefix, part in inside.items():
        for method, requests in requests_of(part).items():
            for keyword, name in requests.items():
                given = name in names or (method == "fit" and name in constants)
                if given and method != "score" and hasattr(part, method):
                    found[prefix][method][keyword] = name
    requested = {
        n for routes in found.values() for route in routes.values() for n in route.values()
    }
    for_fit = {name for routes in found.values() for name in routes.get("fit", {}).values()}
    for name in (*names, *constants):
        if name not in ("sample_weight", "groups", *for_fit):
            argument = "fit_params" if name in constants else "row_params"
            for prefix, keyword in _addressees(estimator, name, argument, name in requested):
                found[prefix]["fit"][keyword] = name
    for prefix, routes in found.items():
        _complete(inside[prefix], routes, constants)
    return {prefix: {m: r for m, r in routes.items() if r} for prefix, routes in found.items()}


def _addressees(estimator: Any, name: str, argument: str, used: bool) -> list[tuple[str, str]]:
    """Prefixes and keywords of `fit`. A name without a step's prefix is meant for the last step."""
    inside = dict(parts(estimator))
    path = max((prefix for prefix in inside if name.startswith(prefix)), key=len)
    keyword = name.removeprefix(path)
    if takers := list(_takers(inside[path], path, keyword)):
        return [(prefix, k) for prefix, k in takers if k not in answers(inside[prefix])]
    if used:
        return []
    *_, (prefix, step) = steps(inside[path], path)
    if not takes_any_keyword(step):
        known = [p + k for p, s in steps(estimator) for k in list(keywords_of(s, "fit"))[1:]]
        advice = suggest(name, known) if known else "Remove it."
        for method in AFTER_FIT if argument == "row_params" else ():
            if keyword in keywords_of(step, method):
                advice = f"For {method} alone, call set_{method}_request({keyword}={name!r}) on it."
                break
        raise InputError(
            f"{argument} holds {name!r}, but {type(step).__name__}.fit has no such argument. "
            + advice
        )
    return [(prefix, keyword)]


def _takers(estimator: Any, path: str, keyword: str) -> Iterator[tuple[str, str]]:
    """The last step if its `fit` names the keyword, or else the last steps of its members."""
    *_, (prefix, last) = steps(estimator, path)
    if keyword in keywords_of(last, "fit"):
        yield prefix, keyword
        return
    for name, member in members(last).items():
        # As a search hands `step__keyword` to its pipeline.
        step = max((p for p, _ in parts(member) if keyword.startswith(p)), key=len)
        inner = dict(parts(member))[step]
        yield from _takers(inner, f"{prefix}{name}__{step}", keyword.removeprefix(step))


def _complete(part: Any, routes: dict[str, dict[str, str]], constants: Collection[str]) -> None:
    """What one method is given goes to every other that takes it, unless that declines it."""
    given = {k: name for route in routes.values() for k, name in route.items()}
    given |= routes["fit"]
    for keyword, name in given.items():
        general = keyword in ("sample_weight", "groups")
        named = [m for m in ("fit", *AFTER_FIT, "score") if keyword in keywords_of(part, m)]
        if not (general or name in constants) or keyword in OFFSETS:
            named += _unnamed_takers(part, keyword, named)
        if name in constants:
            if keyword in OFFSETS and set(named) & set(PREDICTING):
                raise InputError(
                    f"fit_params holds {name!r}, which predictions need too. Give it in "
                    "row_params, with a value for each row."
                )
            continue
        for method in named:
            # Weights and groups are there for the fit; glum's predict would multiply by weights.
            optional = getattr(keywords_of(part, method).get(keyword), "default", None)
            if general and optional is not inspect.Parameter.empty:
                continue
            if keyword not in answers(part, method):
                routes[method][keyword] = name
    if routes["transform"] and has_own_fit_transform(part):
        both = routes["transform"] | routes["fit"]
        takes, takes_any = (
            keywords_of(part, "fit_transform"),
            takes_any_keyword(part, "fit_transform"),
        )
        if lacking := [k for k in routes["transform"] if not (k in takes or takes_any)]:
            raise InputError(
                f"{type(part).__name__}.transform takes {lacking[0]!r}, but its fit_transform does "
                "not, so the training rows would go without it. Add that argument there."
            )
        routes["fit_transform"] = both


def _unnamed_takers(part: Any, keyword: str, named: list[str]) -> list[str]:
    """The methods after `fit` that need the keyword although they do not name it."""
    methods = [m for m in AFTER_FIT if hasattr(part, m) and m not in named]
    if keyword == "init_score" and is_lightgbm(part):
        inverse_link(part)
        return methods
    # A subclass or a wrapper may hand `**params` on. Those of these libraries are for other things.
    takers = [
        method
        for method in methods
        if takes_any_keyword(part, method)
        and getattr(part, method).__module__.partition(".")[0] not in ("sklearn", "lightgbm")
    ]
    if keyword in answers(part, "predict") or set(named) & set(PREDICTING):
        return takers
    for base in type(part).__mro__[1:]:
        lost = keyword in keywords_of(base, "predict") and "predict" not in takers
        if lost or (keyword == "init_score" and is_lightgbm(base)):
            raise InputError(
                f"{base.__name__} needs {keyword!r} for its predictions, but {type(part).__name__} "
                "has a predict of its own that does not take it. Add that argument there."
            )
    return takers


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

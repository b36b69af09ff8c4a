"""Which of the user's per-row values and `fit_params` go to each method of each part."""

import inspect
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from dnest.data.checks import OFFSETS
from dnest.errors import InputError, suggest
from dnest.procedure.estimators.libraries import library_of
from dnest.procedure.estimators.row_params.requests import (
    AFTER_FIT,
    keywords_of,
    members,
    method_requests,
    requests_of,
    takes_any_keyword,
)
from dnest.procedure.estimators.traits import parts, steps
from dnest.procedure.estimators.wrappers.init_score import HOW_TO_ADD, inverse_link, is_lightgbm
from dnest.procedure.estimators.wrappers.row_params import PREDICTING, has_own_fit_transform

# A part's prefix -> method -> keyword -> the name that the user gave the values.
Deliveries = dict[str, dict[str, dict[str, str]]]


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
            for prefix, keyword in _recipients(estimator, name, argument, name in requested):
                found[prefix]["fit"][keyword] = name
    for prefix, routes in found.items():
        _extend_to_other_methods(inside[prefix], routes, constants)
    return {prefix: {m: r for m, r in routes.items() if r} for prefix, routes in found.items()}


def _recipients(estimator: Any, name: str, argument: str, used: bool) -> list[tuple[str, str]]:
    """Prefixes and keywords of `fit`. A name without a step's prefix is meant for the last step."""
    inside = dict(parts(estimator))
    path = max((prefix for prefix in inside if name.startswith(prefix)), key=len)
    keyword = name.removeprefix(path)
    if takers := list(_takers(inside[path], path, keyword)):
        return [(prefix, k) for prefix, k in takers if k not in method_requests(inside[prefix])]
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


def _extend_to_other_methods(
    part: Any, routes: dict[str, dict[str, str]], constants: Collection[str]
) -> None:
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
            if keyword not in method_requests(part, method):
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
    # A subclass or a wrapper may hand `**params` on. These libraries' own are for other things.
    # A method inherited from LightGBM still gets init_score, and is refused if it ignores that.
    others = ("sklearn",) if keyword == "init_score" else ("sklearn", "lightgbm")
    takers = [
        method
        for method in methods
        if takes_any_keyword(part, method) and library_of(getattr(part, method)) not in others
    ]
    if keyword in method_requests(part, "predict") or set(named) & set(PREDICTING):
        return takers
    for base in type(part).__mro__[1:]:
        lost = keyword in keywords_of(base, "predict") and "predict" not in takers
        if lost or (keyword == "init_score" and is_lightgbm(base)):
            raise InputError(
                f"{base.__name__} needs {keyword!r} for its predictions, but {type(part).__name__} "
                "has a predict of its own that does not take it. Add that argument there."
                + (f" {HOW_TO_ADD}" if is_lightgbm(base) else "")
            )
    return takers

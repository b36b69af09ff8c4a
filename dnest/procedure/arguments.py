"""Which steps of an estimator are handed the weights, the groups and the other per-row values."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from dnest.errors import InputError, suggest, warn
from dnest.procedure.estimators import class_name, is_estimator, parts, steps
from dnest.procedure.seeds import is_splitter

# These wrappers hand their keyword arguments straight on to the estimator inside.
_FORWARDS_TO = {
    "sklearn.TransformedTargetRegressor": "regressor",
    "sklearn.GridSearchCV": "estimator",
    "sklearn.RandomizedSearchCV": "estimator",
    "sklearn.RFE": "estimator",
}


@dataclass(frozen=True)
class Wiring:
    """How per-row values reach one estimator's `fit`."""

    # Keyword of `fit` -> name in `Dataset.per_row`.
    keywords: Mapping[str, str] = field(default_factory=dict)
    # Parameters that hold a group-aware splitter; each fit replaces them by its own splits.
    group_splitters: tuple[str, ...] = ()
    # Whether the keywords are meant for scikit-learn's metadata routing.
    routed: bool = False

    def below(self, prefix: str) -> "Wiring":
        """The part of this wiring that concerns the step with this prefix."""
        return Wiring(
            {k.removeprefix(prefix): v for k, v in self.keywords.items() if k.startswith(prefix)},
            tuple(k.removeprefix(prefix) for k in self.group_splitters if k.startswith(prefix)),
        )


def wire(estimator: Any, names: Collection[str]) -> Wiring:
    """Decide where the named per-row values go. May set metadata requests on `estimator`."""
    if not names:
        return Wiring()
    chain = list(steps(estimator))
    last_prefix, last = chain[-1]
    splitters = _group_splitters(estimator) if "groups" in names else ()
    keywords: dict[str, str] = {}
    routed = False
    for prefix, step in chain:
        if "groups" in names and has_fit_parameter(step, "groups"):
            keywords[prefix + "groups"] = "groups"
        for path, part in parts(step):
            requested = _requested(part, names)
            routed |= bool(path and requested)
            keywords |= {prefix + keyword: name for keyword, name in requested.items()}
    for name in names:
        if name not in ("sample_weight", "groups") and name not in keywords.values():
            keywords[_row_param_keyword(name, chain)] = name
    if "sample_weight" in names:
        keyword = _weight_keyword(last)
        routed |= keyword is None
        keywords[last_prefix + (keyword or "sample_weight")] = "sample_weight"
    if not routed:
        return Wiring(keywords, splitters)
    return Wiring(_request_all(estimator, keywords, last_prefix), splitters, routed=True)


def _requested(part: Any, names: Collection[str]) -> dict[str, str]:
    """What the user asked for with `set_fit_request`: keyword -> name."""
    request = get_routing_for_object(part)
    if not isinstance(request, MetadataRequest):
        return {}
    aliases = {k: k if alias is True else alias for k, alias in request.fit.requests.items()}
    return {keyword: name for keyword, name in aliases.items() if name in names}


def _takes_any_keyword(step: Any) -> bool:
    parameters = inspect.signature(step.fit).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _weight_keyword(estimator: Any) -> str | None:
    """The keyword that carries weights to the last step; None if only routing can."""
    prefix, last = list(steps(estimator))[-1]
    inner = getattr(last, _FORWARDS_TO.get(class_name(last), "estimator"), None)
    if has_fit_parameter(last, "sample_weight"):
        return prefix + "sample_weight"
    if not _takes_any_keyword(last):
        raise InputError(
            f"sample_weight was given, but {type(last).__name__}.fit takes no weights. Use an "
            "estimator that does, or pass weigh_fits=False to NestedCV to weigh the scores alone."
        )
    if not (class_name(last).startswith("sklearn.") and is_estimator(inner)):
        return prefix + "sample_weight"
    keyword = _weight_keyword(inner)
    return prefix + keyword if keyword and class_name(last) in _FORWARDS_TO else None


def _row_param_keyword(name: str, chain: list[tuple[str, Any]]) -> str:
    """A name without a step's prefix is meant for the last step."""
    prefix, step = next((s for s in chain if s[0] and name.startswith(s[0])), chain[-1])
    keyword = name.removeprefix(prefix)
    if not (has_fit_parameter(step, keyword) or _takes_any_keyword(step)):
        known = [p + k for p, s in chain for k in list(inspect.signature(s.fit).parameters)[2:]]
        raise InputError(
            f"row_params holds {name!r}, but {type(step).__name__}.fit has no such argument. "
            + (suggest(name, known) if known else "Remove it.")
        )
    return prefix + keyword


def _request_all(estimator: Any, keywords: Mapping[str, str], last_prefix: str) -> dict[str, str]:
    """Answer the requests that the user left open, as routing insists. Returns its keywords."""
    # Routing knows a value by one flat name, wherever in the estimator it is consumed.
    flat = {name.replace("__", "_"): name for name in keywords.values()}
    weighed = {
        p for p, part in parts(estimator) if p.startswith(last_prefix) and hasattr(part, "predict")
    }
    with sklearn.config_context(enable_metadata_routing=True):
        for prefix, part in parts(estimator):
            if not hasattr(part, "set_fit_request"):
                continue
            request = get_routing_for_object(part)
            plain = isinstance(request, MetadataRequest)
            answered = request.fit.requests if plain else {}
            for keyword in inspect.signature(part.set_fit_request).parameters:
                name = keywords.get(prefix + keyword)
                if keyword == "sample_weight" and prefix in weighed and keyword in flat:
                    name = keyword
                if keyword != "self" and answered.get(keyword) is None:
                    part.set_fit_request(**{keyword: name.replace("__", "_") if name else False})
    return flat


def _group_splitters(estimator: Any) -> tuple[str, ...]:
    """The parameters through which steps that cross-validate can be kept to whole groups."""
    found = []
    direct = _same_rows(estimator)
    for prefix, part in parts(estimator):
        if isinstance(part, FrozenEstimator) or "cv" not in part.get_params(deep=False):
            continue
        if prefix in direct and is_splitter(part.cv) and _uses_groups(part.cv):
            found.append(prefix + "cv")
        elif not has_fit_parameter(part, "groups") and not _is_optional_cv(part):
            advice = "Give it cv=GroupKFold(), and dnest will hand it the groups."
            warn(
                f"{type(part).__name__} runs its own cross-validation ({prefix}cv={part.cv!r}), "
                "which ignores groups. The estimate stays honest, but the step may overfit. "
                + (advice if prefix in direct else "Groups cannot reach it where it stands.")
            )
    return tuple(found)


def _same_rows(estimator: Any, path: str = "") -> set[str]:
    """The prefixes of the steps that see the rows as given, and so can take splits of them."""
    direct = set()
    for prefix, step in steps(estimator, path):
        direct.add(prefix)
        if class_name(step) in ("sklearn.ColumnTransformer", "sklearn.FeatureUnion"):
            for name, branch in step.get_params().items():
                if "__" not in name and is_estimator(branch):
                    direct |= _same_rows(branch, f"{prefix}{name}__")
        if hasattr(step, "fit_resample"):
            break
    return direct


def _uses_groups(splitter: Any) -> bool:
    if not hasattr(splitter, "get_metadata_routing"):
        return True
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _is_optional_cv(part: Any) -> bool:
    return part.cv is None and class_name(part).endswith("Chain")

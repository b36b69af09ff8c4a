"""Which steps of an estimator are handed the weights, the groups and the other per-row values."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from dnest.errors import InputError, suggest, warn
from dnest.procedure.estimators import class_name, is_estimator, parts, steps
from dnest.procedure.seeds import is_splitter

# These wrappers hand their keyword arguments straight on to the estimator inside.
_FORWARDS_KEYWORDS = (
    "sklearn.TransformedTargetRegressor",
    "sklearn.GridSearchCV",
    "sklearn.RandomizedSearchCV",
    "sklearn.RFE",
)
# These hand on `sample_weight` alone, although their `fit` does not name it.
_FORWARDS_WEIGHTS = ("sklearn.Voting", "sklearn.Stacking")


@dataclass(frozen=True)
class Wiring:
    """How per-row values reach one estimator's `fit`."""

    # Keyword of `fit` -> name in `Dataset.per_row`.
    keywords: Mapping[str, str] = field(default_factory=dict)
    # Parameters that hold a group-aware splitter; each fit replaces them by its own splits.
    group_splitters: tuple[str, ...] = ()
    # Whether the keywords are meant for scikit-learn's metadata routing.
    routed: bool = False

    @property
    def passes_nothing(self) -> bool:
        """Whether every method of the estimator is called with X and y alone."""
        return not self.keywords

    @property
    def passes_only_weights(self) -> bool:
        """Whether nothing is passed, except perhaps the weights as `fit`'s own `sample_weight`."""
        return dict(self.keywords) in ({}, {"sample_weight": "sample_weight"})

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
            requested = {k: name for k, name in _answers(part).items() if name in names}
            routed |= bool(path and requested)
            keywords |= {prefix + path + keyword: name for keyword, name in requested.items()}
    for name in names:
        if name not in ("sample_weight", "groups") and name not in keywords.values():
            keywords[_row_param_keyword(name, chain)] = name
    weighs_last = "sample_weight" in names and "sample_weight" not in _answers(last)
    if weighs_last:
        keyword = _weight_keyword(last)
        routed |= keyword is None
        keywords[last_prefix + (keyword or "sample_weight")] = "sample_weight"
    _check_rows_are_kept(chain, keywords)
    if not routed:
        return Wiring(keywords, splitters)
    if weighs_last:
        keywords |= {f"{prefix}sample_weight": "sample_weight" for prefix in _weighed(estimator)}
    return Wiring(_request_all(estimator, keywords), splitters, routed=True)


def _routing(part: Any) -> Any:
    """None for a part that has no say: a frozen one, or one that cannot describe its routing."""
    try:
        return None if isinstance(part, FrozenEstimator) else get_routing_for_object(part)
    except (NotImplementedError, RecursionError):  # AdaBoost, and RidgeCV with its default scorer
        return None


def _answers(part: Any) -> dict[str, Any]:
    """What the user said with `set_fit_request`: keyword -> name, or False for none."""
    request = _routing(part)
    if not isinstance(request, MetadataRequest):
        return {}
    return {k: k if v is True else v for k, v in request.fit.requests.items() if v is not None}


def _takes_any_keyword(step: Any) -> bool:
    parameters = inspect.signature(step.fit).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _members(step: Any) -> dict[str, Any]:
    """The predictors inside a wrapper that can route arguments to them."""
    if not isinstance(_routing(step), MetadataRouter):
        return {}
    return {
        name: value
        for name, value in step.get_params().items()
        if "__" not in name and is_estimator(value) and hasattr(value, "predict")
    }


def _weighed(estimator: Any, path: str = "") -> Iterator[str]:
    """The prefixes of the last step, of its members' last steps, and so on."""
    prefix, last = list(steps(estimator, path))[-1]
    yield prefix
    for name, member in _members(last).items():
        yield from _weighed(member, f"{prefix}{name}__")


def _weight_keyword(estimator: Any) -> str | None:
    """The keyword that carries weights to the last step; None if only routing can."""
    prefix, last = list(steps(estimator))[-1]
    named = has_fit_parameter(last, "sample_weight")
    if not (named or _takes_any_keyword(last)):
        raise InputError(
            f"sample_weight was given, but {type(last).__name__}.fit takes no weights. Use an "
            "estimator that does, or pass weigh_fits=False to NestedCV to weigh the scores alone."
        )
    # A wrapper that names the weights has a use for them even if a member has none.
    members = [m for m in _members(last).values() if not named or _takes_weights(m)]
    inner = {_weight_keyword(member) for member in members}
    if class_name(last) in _FORWARDS_KEYWORDS and len(inner) == 1:
        keyword = inner.pop()
        return keyword and prefix + keyword
    forwards = named or class_name(last).startswith(_FORWARDS_WEIGHTS)
    plain = not inner or (forwards and inner == {"sample_weight"})
    return prefix + "sample_weight" if plain else None


def _takes_weights(estimator: Any) -> bool:
    last = list(steps(estimator))[-1][1]
    return has_fit_parameter(last, "sample_weight") or _takes_any_keyword(last)


def _check_rows_are_kept(chain: list[tuple[str, Any]], keywords: Mapping[str, str]) -> None:
    """A sampler changes the rows of X and y, but not those of other per-row values."""
    at = next((i for i, (_, step) in enumerate(chain) if hasattr(step, "fit_resample")), len(chain))
    later = tuple(prefix for prefix, _ in chain[at + 1 :])
    for keyword, name in keywords.items():
        if keyword.startswith(later):
            way_out = (
                ", or pass weigh_fits=False to NestedCV to weigh the scores alone"
                if name == "sample_weight"
                else ""
            )
            raise InputError(
                f"{name} is meant for a step after {type(chain[at][1]).__name__}, which resamples "
                f"X and y but not {name}. Remove one of the two{way_out}."
            )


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


def _request_all(estimator: Any, keywords: Mapping[str, str]) -> dict[str, str]:
    """Answer the requests that the user left open, as routing insists. Returns its keywords."""
    # Routing knows a value by one flat name, wherever in the estimator it is consumed.
    flat = {name: name.replace("__", "_") for name in keywords.values()}
    with sklearn.config_context(enable_metadata_routing=True):
        for prefix, part in parts(estimator):
            if isinstance(part, FrozenEstimator):
                continue  # it is the user's own object
            if hasattr(part, "set_fit_request"):
                for keyword in inspect.signature(part.set_fit_request).parameters:
                    if keyword != "self" and keyword not in _answers(part):
                        name = keywords.get(prefix + keyword)
                        part.set_fit_request(**{keyword: flat[name] if name else False})
            if "sample_weight" in flat:
                _weigh_own_scores(part)
    return {keyword: name for name, keyword in flat.items()}


def _weigh_own_scores(part: Any) -> None:
    """A search among the steps scores with weights, as it does without routing."""
    if (request := getattr(part, "set_score_request", None)) and _names_weights(request):
        request(sample_weight=True)
    if isinstance(scoring := getattr(part, "scoring", None), str) and _members(part):
        part.set_params(scoring=get_scorer(scoring).set_score_request(sample_weight=True))


def _names_weights(function: Any) -> bool:
    return "sample_weight" in inspect.signature(function).parameters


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

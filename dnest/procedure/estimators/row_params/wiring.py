"""How an estimator is handed the weights, the groups, other per-row values and `fit_params`."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from dnest.errors import Arg, InputError, Message, warn
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.row_params.deliveries import Deliveries, find_deliveries
from dnest.procedure.estimators.row_params.reachable import check_reachable
from dnest.procedure.estimators.row_params.requests import AFTER_FIT, HOLD_ROWS_OUT, SEARCHES
from dnest.procedure.estimators.row_params.routing import (
    UNWEIGHTED_FITS,
    needs_routing,
    request_all,
    unrouted_parts,
    weight_deliveries,
)
from dnest.procedure.estimators.traits import children, parts, steps
from dnest.procedure.estimators.wrappers.row_params import PREDICTING, Routes, routing_name
from dnest.procedure.seeds import is_splitter, uses_groups


@dataclass(frozen=True)
class Wiring:
    """How per-row values and `fit_params` reach one estimator and the parts inside it."""

    # Keyword of the estimator's `fit` -> name in `Dataset.per_row`.
    keywords: Mapping[str, str] = field(default_factory=dict)
    # Parameters that hold a group-aware splitter; each fit replaces them by its own splits.
    group_splitters: tuple[str, ...] = ()
    # Whether `fit` runs with scikit-learn's metadata routing. None leaves that as the user set it.
    routed: bool | None = None
    # By prefix, the parts that are fitted inside a `RowParamsEstimator`, and its `routes`.
    wrapped: Mapping[str, Routes] = field(default_factory=dict)
    # By prefix, the constant arguments of such a part's `fit`.
    fit_params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def passes_nothing(self) -> bool:
        """Whether every method of the estimator is called with X and y alone."""
        return not (self.keywords or self.wrapped)

    @property
    def passes_only_weights(self) -> bool:
        """Whether nothing is passed, except perhaps the weights as `fit`'s own `sample_weight`."""
        return not self.wrapped and dict(self.keywords) in ({}, {"sample_weight": "sample_weight"})

    @property
    def passes_only_groups(self) -> bool:
        """Whether nothing is passed, except perhaps the groups as `fit`'s own `groups`."""
        return not self.wrapped and dict(self.keywords) in ({}, {"groups": "groups"})

    def names_for(self, methods: Collection[str] = AFTER_FIT) -> tuple[str, ...]:
        """The per-row values that these methods of any part take; by default, all after `fit`."""
        routes = (part.get(method, {}) for part in self.wrapped.values() for method in methods)
        return tuple(dict.fromkeys(name for route in routes for name in route.values()))

    @property
    def offsets(self) -> tuple[str, ...]:
        """The `row_params` that enter the predictions directly, and not through the features."""
        return tuple(n for n in self.names_for(PREDICTING) if n not in ("sample_weight", "groups"))

    def below(self, prefix: str) -> "Wiring":
        """The part of this wiring that concerns the step with this prefix."""

        def within(by_prefix: Mapping[str, Any]) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in by_prefix.items() if k.startswith(prefix)}

        splitters = tuple(within(dict.fromkeys(self.group_splitters)))
        wrapped, fit_params = within(self.wrapped), within(self.fit_params)
        return Wiring(within(self.keywords), splitters, self.routed, wrapped, fit_params)


def wire(estimator: Any, names: Collection[str], constants: Mapping[str, Any]) -> Wiring:
    """Decide where the named per-row values and the constant arguments of `fit` go.

    Step prefixes carry them where they can, and metadata routing where they cannot, for which
    requests are set on `estimator`. Neither carries values to `predict` through every wrapper, so
    a part that needs any after `fit` is wrapped, and takes them under the user's own names.
    """
    if not (names or constants):
        return Wiring()
    splitters = _group_splitters(estimator) if "groups" in names else ()
    deliveries = find_deliveries(estimator, names, constants)
    check_reachable(estimator, deliveries, constants)
    if "sample_weight" in names:
        for prefix, keyword in list(weight_deliveries(estimator, deliveries)):
            own = deliveries.setdefault(prefix, {}).setdefault("fit", {})
            own.setdefault(keyword, "sample_weight")
    fit_params: dict[str, dict[str, Any]] = {}
    for prefix, routes in deliveries.items():
        for keyword in [k for k, name in routes.get("fit", {}).items() if name in constants]:
            fit_params.setdefault(prefix, {})[keyword] = constants[routes["fit"].pop(keyword)]
            routes.get("fit_transform", {}).pop(keyword, None)
    if not deliveries:
        return Wiring(group_splitters=splitters)
    routed = needs_routing(estimator, deliveries)
    wrap = [p for p, routes in deliveries.items() if p in fit_params or routes.keys() - {"fit"}]
    _check_wrapped_parts(estimator, wrap, deliveries)
    wrap += unrouted_parts(estimator, deliveries) if routed else []
    wrapped = {prefix: deliveries.get(prefix, {}) for prefix in wrap}
    keywords = {}
    for prefix, routes in deliveries.items():
        for method, route in routes.items():
            for keyword, name in route.items():
                if method in ("fit", "transform"):
                    keywords[prefix + (name if prefix in wrapped else keyword)] = name
    for prefix, part in parts(estimator):
        _check_rows_are_kept(list(steps(part, prefix)), keywords)
    if routed:
        request_all(estimator, deliveries, wrapped)
        # A wrapper that holds rows out predicts for them within `fit`.
        holding = SEARCHES + HOLD_ROWS_OUT
        paths = tuple(p for p, part in parts(estimator) if class_name(part) in holding)
        held = Wiring(wrapped={p: r for p, r in wrapped.items() if p.startswith(paths)})
        keywords = {routing_name(n): n for n in (*keywords.values(), *held.names_for())}
    return Wiring(keywords, splitters, routed, wrapped, fit_params)


def _check_wrapped_parts(estimator: Any, wrapped: list[str], deliveries: Deliveries) -> None:
    """A wrapped part runs without routing, so nothing is routed on to those inside it."""
    inside = dict(parts(estimator))
    for outer, (inner, routes) in itertools.product(wrapped, deliveries.items()):
        if inner.startswith(outer) and inner != outer and any(routes.values()):
            raise InputError(
                f"{type(inside[outer]).__name__} and the {type(inside[inner]).__name__} inside it "
                "are both given row_params, fit_params or weights, which dnest cannot keep apart. "
                "Give them to the outer one, and let it hand them on."
            )


def _check_rows_are_kept(chain: list[tuple[str, Any]], keywords: Mapping[str, str]) -> None:
    """A sampler changes the rows of X and y, but not those of other per-row values."""
    at = next((i for i, (_, step) in enumerate(chain) if hasattr(step, "fit_resample")), len(chain))
    later = tuple(prefix for prefix, _ in chain[at + 1 :])
    for keyword, name in keywords.items():
        if keyword.startswith(later):
            way_out = Message(", or ", UNWEIGHTED_FITS) if name == "sample_weight" else ""
            raise InputError(
                Arg(name),
                f" is meant for a step after {type(chain[at][1]).__name__}, which resamples X "
                f"and y but not {name}. Remove one of the two",
                way_out,
                ".",
            )


def _group_splitters(estimator: Any) -> tuple[str, ...]:
    """The parameters through which steps that cross-validate can be kept to whole groups."""
    found = []
    direct = _same_rows(estimator)
    for prefix, part in parts(estimator):
        if isinstance(part, FrozenEstimator) or "cv" not in part.get_params(deep=False):
            continue
        if prefix in direct and is_splitter(part.cv) and uses_groups(part.cv):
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
            for name, branch in children(step).items():
                direct |= _same_rows(branch, f"{prefix}{name}__")
        if hasattr(step, "fit_resample"):
            break
    return direct


def _is_optional_cv(part: Any) -> bool:
    return part.cv is None and class_name(part).endswith("Chain")

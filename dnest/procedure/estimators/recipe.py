"""How to make and fit one estimator, without holding any data."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sklearn
from sklearn.base import clone

from dnest.data.dataset import Dataset
from dnest.procedure.estimators.early_stopping import Stopped, Stopping
from dnest.procedure.estimators.row_params.wiring import Wiring
from dnest.procedure.estimators.row_params.wrapping import unwrap_parts, wrap_parts
from dnest.procedure.estimators.traits import is_known_read_only, parts, steps
from dnest.procedure.estimators.wrappers.base import without
from dnest.procedure.estimators.wrappers.labels import accepting_labels, needs_codes
from dnest.procedure.estimators.wrappers.row_params import bind
from dnest.procedure.seeds import searched_estimators


@dataclass(frozen=True, eq=False)
class Template:
    """A seeded, unfitted estimator that many candidates start from. It is never fitted itself."""

    estimator: Any
    wiring: Wiring = field(default_factory=Wiring)
    # The user's own thread settings, which are capped in `estimator`.
    threads: Mapping[str, Any] = field(default_factory=dict)
    stopping: Stopping | None = None
    read_only: bool = field(init=False)
    # Whether a part takes no other labels than 0, 1, 2, ...
    needs_codes: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "read_only", is_known_read_only(self.estimator))
        object.__setattr__(self, "needs_codes", _holds_xgboost_classifier(self.estimator))

    def part(self, prefix: str, step: Any) -> "Template":
        """The template of one step of this pipeline."""
        stopping = self.stopping if self.stopping and self.stopping.prefix == prefix else None
        return Template(
            step, self.wiring.below(prefix), {}, stopping and replace(stopping, prefix="")
        )


def _holds_xgboost_classifier(estimator: Any) -> bool:
    return any(
        needs_codes(part) or any(map(_holds_xgboost_classifier, searched_estimators(part)))
        for _, part in parts(estimator)
    )


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Recipe:
    """A template, and the plain parameter values that set one candidate apart."""

    template: Template
    params: Mapping[str, Any]

    def build(self) -> Any:
        estimator = clone(self.template.estimator)
        if self.params:
            estimator.set_params(**copy.deepcopy(dict(self.params)))
        return estimator

    def fit(self, data: Dataset, method: str = "fit", estimator: Any = None) -> tuple[Any, Any]:
        """Call `fit` or `fit_transform` on a new estimator; return it and what the call gave."""
        estimator = self.build() if estimator is None else estimator
        data = self.guard(data)
        wiring, stopping = self.template.wiring, self.template.stopping
        splitters = {}
        if wiring.group_splitters:
            # A branch that was fitted apart has taken its splitter with it.
            params = estimator.get_params()
            splitters = {name: params[name] for name in wiring.group_splitters if name in params}
            rows = data.X, data.y, data.per_row["groups"]
            estimator.set_params(**{k: list(cv.split(*rows)) for k, cv in splitters.items()})
        keywords = {keyword: data.per_row[name] for keyword, name in wiring.keywords.items()}
        if self.template.needs_codes:
            estimator = accepting_labels(estimator, data.y)
        if stopping:
            estimator = stopping.applied(
                estimator, data, wiring.fit_params.get(stopping.prefix, ())
            )
        estimator = wrap_parts(estimator, wiring)
        with sklearn.config_context(enable_metadata_routing=wiring.routed):
            output = getattr(estimator, method)(data.X, data.y, **keywords)
        estimator = unwrap_parts(without(Stopped, estimator) if stopping else estimator, wiring)
        if splitters:
            estimator.set_params(**splitters)
        return estimator, output

    def bound(self, model: Any, data: Dataset, *, for_scorer: bool = False) -> Any:
        """The fitted model, with what its `transform` and `predict` take beside these rows' X.

        A scorer may write into the values, or pass on other rows than those they belong to.
        """
        wiring = self.template.wiring
        if not (wiring.wrapped and (values := {n: data.per_row[n] for n in wiring.names_for()})):
            return model
        return bind(model, copy.deepcopy(values), data.X) if for_scorer else bind(model, values)

    def last_step(self) -> "Recipe":
        *_, (prefix, step) = steps(self.template.estimator)
        params = {name.removeprefix(prefix): value for name, value in self.params.items()}
        return Recipe(self.template.part(prefix, step), params)

    def guard(self, data: Dataset) -> Dataset:
        """The data itself if this estimator is known to leave it alone, or else a copy."""
        return data if self.template.read_only else data.copy()

    def __repr__(self) -> str:
        return f"<{type(self.template.estimator).__name__} {dict(self.params)}>"

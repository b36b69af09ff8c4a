"""How to make and fit one estimator, without holding any data."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import sklearn
from sklearn.base import clone

from dnest.data.dataset import Dataset
from dnest.procedure.arguments import Wiring
from dnest.procedure.estimators import leaves_inputs_alone, steps
from dnest.procedure.stopping import Stopping


@dataclass(frozen=True, eq=False)
class Template:
    """A seeded, unfitted estimator that many candidates start from. It is never fitted itself."""

    estimator: Any
    wiring: Wiring = field(default_factory=Wiring)
    # The user's own thread settings, which are capped in `estimator`.
    threads: Mapping[str, Any] = field(default_factory=dict)
    stopping: Stopping | None = None
    read_only: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "read_only", leaves_inputs_alone(self.estimator))

    def part(self, prefix: str, step: Any) -> "Template":
        """The template of one step of this pipeline."""
        stopping = self.stopping if self.stopping and self.stopping.prefix == prefix else None
        return Template(
            step, self.wiring.below(prefix), {}, stopping and replace(stopping, prefix="")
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
        # Keywords are spelled either for routing or for step prefixes, whatever the user set.
        with (
            sklearn.config_context(enable_metadata_routing=wiring.routed if keywords else None),
            stopping.applied(estimator, data) if stopping else nullcontext(estimator) as fitter,
        ):
            output = getattr(fitter, method)(data.X, data.y, **keywords)
        if splitters:
            estimator.set_params(**splitters)
        return estimator, output

    def last_step(self) -> "Recipe":
        *_, (prefix, step) = steps(self.template.estimator)
        params = {name.removeprefix(prefix): value for name, value in self.params.items()}
        return Recipe(self.template.part(prefix, step), params)

    def guard(self, data: Dataset) -> Dataset:
        """The data itself if this estimator is known to leave it alone, or else a copy."""
        return data if self.template.read_only else data.copy()

    def __repr__(self) -> str:
        return f"<{type(self.template.estimator).__name__} {dict(self.params)}>"

"""Merging equal work: the candidates' pipelines as one tree of steps, each fitted once."""

import pickle
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
from sklearn.pipeline import Pipeline

from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.recipe import Recipe, Template
from dnest.procedure.estimators.traits import is_estimator, is_skipped
from dnest.procedure.searches.candidates import Candidates


@dataclass(eq=False)
class Step:
    """A transformer fitted on the output of `source`, or on the training rows if that is None.

    Without a recipe it is the entry to a branch, which picks `columns`. With `branches` it is a
    composite that joins the last steps of its branches.
    """

    number: int
    source: "Step | None"
    recipe: Recipe | None
    identity: Hashable = None
    columns: Any = None
    branches: Mapping[str, "Step"] = field(default_factory=dict)
    sharers: int = 0


@dataclass(frozen=True, eq=False, slots=True)
class Leaf:
    """What is left of a candidate after the shared steps. Equal templates share `identity`."""

    source: Step | None
    recipe: Recipe
    identity: Hashable


@dataclass(frozen=True, eq=False)
class _Part:
    """A step of one template: where it is, and the branches inside it if they are tuned."""

    prefix: str
    template: Template
    identity: Hashable
    branches: Mapping[str, tuple[Any, Hashable, list["_Part"]]]


class Merger:
    def __init__(self, candidates: Candidates) -> None:
        self.steps: dict[Hashable, Step] = {}
        self._tuned = {name for params in candidates.params for name in params}
        self._parts: dict[Template, list[_Part]] = {}

    def leaf(self, recipe: Recipe) -> Leaf:
        template = recipe.template
        if template not in self._parts:
            self._parts[template] = list(self._split(template, template.estimator, ""))
        parts = self._parts[template]
        prefixes = tuple(part.prefix for part in parts)
        if not all(name.startswith(prefixes) for name in recipe.params):
            return Leaf(None, recipe, template)  # a setting of the pipeline itself
        last = parts[-1]
        source = self._chain(None, parts[:-1], recipe.params)
        return Leaf(
            source, Recipe(last.template, _below(last.prefix, recipe.params)), last.identity
        )

    def _chain(
        self, source: Step | None, parts: list[_Part], params: Mapping[str, Any]
    ) -> Step | None:
        for part in parts:
            own = _below(part.prefix, params)
            branches = {}
            for name, (columns, identity, inner) in part.branches.items():
                prefixes = tuple(p.prefix for p in inner)
                inside = (k for k in params if f"{k}__".startswith(f"{part.prefix}{name}__"))
                if all(k.startswith(prefixes) for k in inside):
                    entry = self._step((source, identity), source, None, columns=columns)
                    branches[name] = self._chain(entry, inner, params) or entry
            key = (source, part.identity, frozen(own))
            source = self._step(
                key, source, Recipe(part.template, own), identity=part.identity, branches=branches
            )
        return source

    def _step(self, key: Hashable, source: Step | None, recipe: Recipe | None, **more: Any) -> Step:
        if key not in self.steps:
            self.steps[key] = Step(len(self.steps), source, recipe, **more)
        self.steps[key].sharers += 1
        return self.steps[key]

    def _split(self, whole: Template, estimator: Any, prefix: str) -> Iterator[_Part]:
        """Only scikit-learn's exact classes are opened: a subclass may do anything in between."""
        if (
            type(estimator) is Pipeline
            and not whole.wiring.routed
            and not estimator.transform_input
        ):
            for name, step in estimator.steps:
                if not is_skipped(step):
                    yield from self._split(whole, step, f"{prefix}{name}__")
            return
        template = whole.part(prefix, estimator) if prefix else whole
        branches = {}
        if (
            prefix
            and template.wiring.passes_nothing
            and any(n.startswith(prefix) for n in self._tuned)
        ):
            for name, branch, columns in _branches(estimator):
                if is_estimator(branch):
                    inner = list(self._split(whole, branch, f"{prefix}{name}__"))
                    branches[name] = columns, _fingerprint(columns), inner
        yield _Part(
            prefix,
            template,
            _fingerprint((estimator, template.wiring, template.stopping)),
            branches,
        )


def _branches(estimator: Any) -> list[tuple[str, Any, Any]]:
    if class_name(estimator) == "sklearn.ColumnTransformer":
        return [branch for branch in estimator.transformers if branch[2] is not None]
    if class_name(estimator) == "sklearn.FeatureUnion":
        return [(name, branch, None) for name, branch in estimator.transformer_list]
    return []


def _below(prefix: str, params: Mapping[str, Any]) -> dict[str, Any]:
    return {name[len(prefix) :]: value for name, value in params.items() if name.startswith(prefix)}


def frozen(value: Any) -> Hashable:
    """Plain parameter values as a key. Types count: 1 and 1.0 differ as `max_features`."""
    if isinstance(value, dict):
        return tuple([(name, frozen(item)) for name, item in value.items()])
    if isinstance(value, list | tuple):
        return type(value), tuple(map(frozen, value))
    return value.__class__, value


def _fingerprint(thing: Any) -> Hashable:
    """Equal pickles behave alike, which equal names or parameters do not promise."""
    try:
        return bytes(cloudpickle.dumps(thing))
    except (pickle.PicklingError, TypeError):
        return object()

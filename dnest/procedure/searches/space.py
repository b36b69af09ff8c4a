"""The values that parameters may take, and points among them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from dnest.errors import Arg, InputError
from dnest.procedure.estimators.recipe import Recipe, Template
from dnest.procedure.estimators.templates import TemplateFactory

# Under each name, a sequence of values or a distribution.
Grid = dict[str, Any]
# The number of a grid, and for each of its names a position in the list or a value that was drawn.
Point = tuple[int, tuple[Any, ...]]


def is_distribution(values: Any) -> bool:
    return hasattr(values, "rvs")


def check_grids(given: Any, argument: str = "param_grid", *, draws: bool = False) -> list[Grid]:
    grids = [given] if isinstance(given, Mapping) else given
    if not isinstance(grids, list | tuple) or not all(isinstance(g, Mapping) for g in grids):
        raise InputError(
            f"{argument} must be a dict from parameter names to lists of values, or a list of "
            f"such dicts; received {given!r:.80}."
        )
    if not grids or (isinstance(given, Mapping) and not given):
        raise InputError(
            Arg(argument),
            f" is empty ({given!r}), so there is nothing to tune. List some values, or pass "
            "[{}] to assess the estimator as it is.",
        )
    for name, values in itertools.chain.from_iterable(grid.items() for grid in grids):
        if is_distribution(values) and isinstance(name, str):
            if draws:
                continue
            raise InputError(
                Arg(argument),
                f"[{name!r}] is a distribution, but a grid takes lists. Use dnest.RandomSearch "
                "or dnest.BayesSearch to draw from it.",
            )
        listed = isinstance(values, Sequence) or getattr(values, "ndim", 0) == 1
        if not isinstance(name, str) or not listed or isinstance(values, str | bytes):
            wanted = "a list of values or a scipy distribution" if draws else "a list of values"
            raise InputError(
                Arg(argument),
                f"[{name!r}] must be {wanted} under "
                f"a parameter's name; received {values!r:.60}. Put a single value in a list too.",
            )
        if len(values) == 0:
            raise InputError(Arg(argument), f"[{name!r}] is empty. List at least one value.")
    return [dict(sorted(grid.items())) for grid in grids]


def count_points(grids: list[Grid]) -> float:
    """Infinite if any value is drawn from a distribution."""
    return sum(
        math.prod(math.inf if is_distribution(v) else len(v) for v in grid.values())
        for grid in grids
    )


def describe_draws(grids: list[Grid]) -> list[str]:
    """Each of scipy's distributions as it was written, with its parameter."""
    drawn = []
    for name, values in itertools.chain.from_iterable(grid.items() for grid in grids):
        if family := getattr(getattr(values, "dist", None), "name", None):
            given = [*map(str, values.args), *(f"{k}={v}" for k, v in values.kwds.items())]
            drawn.append(f"{family}({', '.join(given)}) for {name}")
    return list(dict.fromkeys(drawn))


def every_point(grids: list[Grid]) -> list[Point]:
    """In scikit-learn's order."""
    return [
        (g, choice)
        for g, grid in enumerate(grids)
        for choice in itertools.product(*(range(len(values)) for values in grid.values()))
    ]


class Space:
    """Turns points into candidates.

    Cloning and inspecting an estimator is slow, so it is done once for each combination of the
    values that change its make-up; candidates that differ in plain values share that template.
    """

    def __init__(self, grids: list[Grid], factory: TemplateFactory) -> None:
        self._factory = factory
        self._names = [list(grid) for grid in grids]
        self._lists = [
            {
                n: v if isinstance(v, range) else list(v)
                for n, v in g.items()
                if not is_distribution(v)
            }
            for g in grids
        ]
        self._shaping = [factory.shaping(lists) for lists in self._lists]
        self.templates: dict[Point, Template] = {}

    @property
    def names(self) -> set[str]:
        return {name for names in self._names for name in names}

    def candidate(self, point: Point) -> tuple[dict[str, Any], Recipe]:
        g, choice = point
        lists, shaping = self._lists[g], self._shaping[g]
        at = dict(zip(self._names[g], choice, strict=True))
        params = {name: lists[name][i] if name in lists else i for name, i in at.items()}
        plain = {name: value for name, value in params.items() if name not in shaping}
        return params, Recipe(self._template(g, tuple(at[name] for name in shaping)), plain)

    def make_every_template(self) -> None:
        """So that a fault in any of them shows before the first fit."""
        for g, (lists, shaping) in enumerate(zip(self._lists, self._shaping, strict=True)):
            for shape in itertools.product(*(range(len(lists[name])) for name in shaping)):
                self._template(g, shape)

    def _template(self, g: int, shape: tuple[int, ...]) -> Template:
        if (g, shape) not in self.templates:
            chosen = zip(self._shaping[g], shape, strict=True)
            params = {name: self._lists[g][name][i] for name, i in chosen}
            self.templates[g, shape] = self._factory.template(params, self._names[g])
        return self.templates[g, shape]

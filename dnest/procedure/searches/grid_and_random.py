"""What every search offers, and the two whose candidates are listed in advance."""

import copy
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.model_selection import ParameterSampler

from dnest.errors import Arg, InputError
from dnest.procedure.estimators.templates import TemplateFactory
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.searches.space import (
    Grid,
    Point,
    Space,
    check_grids,
    count_points,
    describe_draws,
    every_point,
    is_distribution,
)
from dnest.procedure.seeds import derive_seed
from dnest.procedure.splits.arguments import check_count


class Search:
    """By default every point of the grids is a candidate."""

    @property
    def grids(self) -> list[Grid]:
        raise NotImplementedError

    def count(self) -> int:
        """The most candidates that an inner fold may fit, known without listing them."""
        return int(count_points(self.grids))

    def points(self, seed: int) -> list[Point]:
        return every_point(self.grids)

    def candidates(self, factory: TemplateFactory, n_rows: int) -> Candidates:
        """`n_rows` is the size of the smallest inner training set."""
        return Candidates.of(Space(self.grids, factory), self.points(factory.seed))

    def describe(self, candidates: Candidates) -> tuple[str, str] | None:
        """Its kind, and the search in words. None for a plain grid."""
        return None

    def about(self, candidates: Candidates) -> dict[str, Any] | None:
        if not (words := self.describe(candidates)):
            return None
        return {"kind": words[0], "description": words[1], "drawn": describe_draws(self.grids)}


@dataclass(frozen=True, eq=False)
class GridSearch(Search):
    param_grid: Any

    @property
    def grids(self) -> list[Grid]:
        return check_grids(self.param_grid)


@dataclass(frozen=True, eq=False)
class DrawnSearch(Search):
    param_distributions: Any
    n_iter: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "param_distributions", copied(self.param_distributions))
        check_count("n_iter", self.n_iter, 1)
        self.count()

    @property
    def grids(self) -> list[Grid]:
        return check_grids(self.param_distributions, "param_distributions", draws=True)

    def count(self) -> int:
        return int(min(self.n_iter, count_points(self.grids)))


@dataclass(frozen=True, eq=False)
class RandomSearch(DrawnSearch):
    """Candidates drawn once, before any data is seen, and then tried in every fold like a grid.

    Parameters
    ----------
    param_distributions : dict or list of dicts
        Lists and scipy distributions, as `RandomizedSearchCV` takes them.
    n_iter : int
        The number of candidates.
    random_state : int, optional
        Gives the draws of `RandomizedSearchCV` with this seed. By default they follow `seed`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> search = RandomSearch({"C": loguniform(1e-3, 1e3), "kernel": ["rbf", "linear"]}, n_iter=20)
    """

    n_iter: int = 10
    _: KW_ONLY
    random_state: int | None = None

    def points(self, seed: int) -> list[Point]:
        if self.random_state is not None:
            check_count("random_state", self.random_state, 0)
        seed = derive_seed(seed, "draws") if self.random_state is None else self.random_state
        # Positions stand in for listed values, and the name "" for the grid's number.
        numbered = [
            {"": [g]} | {n: v if is_distribution(v) else range(len(v)) for n, v in grid.items()}
            for g, grid in enumerate(self.grids)
        ]
        try:
            draws = list(ParameterSampler(numbered, self.count(), random_state=seed))
        except (ValueError, TypeError) as error:
            raise InputError(
                Arg("param_distributions"), f" cannot be drawn from: {error}"
            ) from error
        return [
            (draw.pop(""), tuple(_plain(draw[name]) for name in sorted(draw))) for draw in draws
        ]

    def describe(self, candidates: Candidates) -> tuple[str, str]:
        return "random", f"a random search of {len(candidates):,} draws"


def as_search(given: Any) -> Search:
    return given if isinstance(given, Search) else GridSearch(given)


def copied(grid: Any) -> Any:
    """Copies the dicts and lists but not their values, which results show as they were given."""
    if isinstance(grid, Mapping):
        return {name: copy.copy(values) for name, values in grid.items()}
    return [copied(one) for one in grid] if isinstance(grid, list | tuple) else grid


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "ndim", None) == 0 else value

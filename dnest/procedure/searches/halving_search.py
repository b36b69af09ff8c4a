"""Successive halving, as users ask for it."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from dnest.errors import InputError, suggest
from dnest.procedure.estimators.templates import TemplateFactory
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.searches.grid_and_random import (
    GridSearch,
    RandomSearch,
    Search,
    copied,
)
from dnest.procedure.searches.halving_rounds import (
    Halving,
    HalvingParameter,
    HalvingRows,
    round_sizes,
)
from dnest.procedure.searches.space import Grid, Space
from dnest.procedure.seeds import derive_seed
from dnest.procedure.splits.arguments import check_count

ROWS = "n_samples"
_LEAST_ROWS = 30


@dataclass(frozen=True, eq=False)
class HalvingSearch(Search):
    """Successive halving: each round keeps the best candidates, and gives them a larger budget.

    Parameters
    ----------
    param_grid : dict, list of dicts or RandomSearch
    factor : number
        Each round has this many times fewer candidates, and more resources, than the one before.
    resource : str
        "n_samples" for training rows, or a parameter such as "n_estimators".
    max_resources : int, optional
        The parameter's value in the last round and the refit; by default the estimator's own.
    min_resources : int, optional
        There are only as many rounds as leave the first this much: by default 30 rows, or 1.

    Examples
    --------
    >>> search = HalvingSearch({"max_depth": [2, 3, 4, 6]}, resource="n_estimators")
    """

    param_grid: Any
    _: KW_ONLY
    factor: float = 3
    resource: str = ROWS
    max_resources: int | None = None
    min_resources: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "param_grid", copied(self.param_grid))
        if not isinstance(self.factor, Real) or not self.factor >= 1.1:
            raise InputError(f"factor must be at least 1.1; received {self.factor!r:.60}.")
        for name in ("min_resources", "max_resources"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        if self.resource == ROWS and self.max_resources is not None:
            raise InputError(
                "max_resources is for a parameter as the resource. The last round of halving over "
                "rows has them all, as the refit does; leave max_resources out."
            )
        if any(self.resource in grid for grid in self.grids):
            raise InputError(
                f"{self.resource!r} is both the resource and in param_grid. Halving sets it, so "
                "take it out of the grid, and give its highest value as max_resources."
            )

    @property
    def _first_round(self) -> Search:
        drawn = isinstance(self.param_grid, RandomSearch)
        return self.param_grid if drawn else GridSearch(self.param_grid)

    @property
    def grids(self) -> list[Grid]:
        return self._first_round.grids

    def count(self) -> int:
        return sum(round_sizes(self._first_round.count(), self.factor))

    def candidates(self, factory: TemplateFactory, n_rows: int) -> Candidates:
        grids, points = self.grids, self._first_round.points(factory.seed)
        rounds: Halving
        if self.resource == ROWS:
            least = self.min_resources or _LEAST_ROWS
            rounds = HalvingRows(Space(grids, factory), points, self.factor, n_rows, least)
            rounds.seed = derive_seed(factory.seed, "halving")
        else:
            most = self._most(factory.estimator)
            space = Space([grid | {self.resource: [most]} for grid in grids], factory)
            points = [(g, (*choice, 0)) for g, choice in points]
            least = self.min_resources or 1
            rounds = HalvingParameter(space, points, self.factor, most, least)
            rounds.parameter = self.resource
        return Candidates.of(rounds.space, points, rounds)

    def _most(self, estimator: Any) -> int:
        known = estimator.get_params()
        if self.max_resources is None and self.resource not in known:
            raise InputError(
                f"resource names {self.resource!r}, which is neither {ROWS!r} nor a parameter of "
                f"the estimator. {suggest(self.resource, [*known, ROWS])}"
            )
        most = self.max_resources or known[self.resource]
        if not isinstance(most, Integral) or int(most) < (self.min_resources or 1):
            raise InputError(
                f"Halving over {self.resource!r} needs its highest value, a whole number no less "
                f"than min_resources; it is {most!r:.60}. Give max_resources."
            )
        return int(most)

    def describe(self, candidates: Candidates) -> tuple[str, str]:
        assert candidates.rounds is not None
        sizes = ", ".join(f"{size:,}" for size in candidates.rounds.sizes)
        over = "training rows" if self.resource == ROWS else self.resource
        text = f"successive halving over {over} by a factor of {self.factor:g} ({sizes} candidates)"
        return "halving", text

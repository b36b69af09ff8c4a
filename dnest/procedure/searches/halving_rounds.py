"""Successive halving: many candidates on a small budget, and the best of them on more."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dnest.data.rows import Array, Rows
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.searches.rounds import Rounds
from dnest.procedure.searches.space import Point, Space
from dnest.procedure.splits.assignment import spread_out
from dnest.procedure.tasks.target import Truth


def round_sizes(n_candidates: int, factor: float, growth: float = math.inf) -> list[int]:
    """As in scikit-learn: rounds until few are left, or the budget has grown by `growth`."""
    sizes = [n_candidates]
    for _ in range(int(math.log(min(n_candidates, growth), factor) + 1e-9)):
        sizes.append(math.ceil(sizes[-1] / factor))
    return sizes


class Halving(Rounds):
    """The last round has the whole budget, so the winner is scored as it will be refitted."""

    def __init__(
        self, space: Space, first: list[Point], factor: float, most: int, least: int
    ) -> None:
        super().__init__(space, first, round_sizes(len(first), factor, most / least))
        self.factor, self.most = factor, most

    @property
    def contenders(self) -> range:
        return self.slots(len(self.sizes) - 1)

    def propose(self, round: int, points: Sequence[Point | None], losses: Array) -> list[Point]:
        usable = [slot for slot in self.slots(round - 1) if np.isfinite(losses[slot])]
        best = sorted(usable, key=losses.__getitem__)[: self.sizes[round]]
        return [point for slot in sorted(best) if (point := points[slot])]

    def identity(self) -> Any:
        return type(self), self.sizes, self.factor, self.most

    def _budget(self, round: int, whole: int) -> int:
        return math.ceil(whole / self.factor ** (len(self.sizes) - 1 - round))


class HalvingRows(Halving):
    """Each round trains on a part of the next one's rows. All are scored on the same rows."""

    seed = 0

    def resources(self, round: int, n_rows: int) -> int:
        return self._budget(round, n_rows)

    def training_rows(self, rows: Rows, truth: Truth) -> list[Rows]:
        positions = rows.positions
        order = spread_out(truth.strata[positions], np.random.default_rng(self.seed))
        sizes = (self._budget(r, len(rows)) for r in range(len(self.sizes) - 1))
        return [*(Rows(positions[np.sort(order[:size])]) for size in sizes), rows]


class HalvingParameter(Halving):
    """The budget is a parameter, which the space holds at its highest value."""

    parameter = ""

    def resources(self, round: int, n_rows: int) -> int:
        return self._budget(round, self.most)

    def candidate(self, point: Point, round: int) -> tuple[dict[str, Any], Recipe]:
        params, recipe = self.space.candidate(point)
        budget = {self.parameter: self._budget(round, self.most)}
        return params, Recipe(recipe.template, {**recipe.params, **budget})

"""An adaptive search, as a fixed number of rounds and slots so that its graph is known early."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from dnest.data.rows import Array, Rows
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.searches.space import Point, Space
from dnest.procedure.tasks.target import Truth


class Rounds(ABC):
    """A slot holds one candidate, chosen at run time. Slots are numbered across all rounds.

    The object keeps no state during a run, so nothing passes between outer folds.
    """

    def __init__(self, space: Space, first: list[Point], sizes: Sequence[int]) -> None:
        self.space, self.first, self.sizes = space, first, tuple(sizes)
        self._starts = [0, *accumulate(sizes)]
        self._rounds = [r for r, size in enumerate(sizes) for _ in range(size)]

    def slots(self, round: int) -> range:
        return range(self._starts[round], self._starts[round + 1])

    def round_of(self, slot: int) -> int:
        return self._rounds[slot]

    @property
    def contenders(self) -> range:
        """The slots that may win."""
        return range(self._starts[-1])

    @abstractmethod
    def propose(self, round: int, points: Sequence[Point | None], losses: Array) -> list[Point]:
        """At most one point for each slot of the round, given the earlier slots' points and losses.

        An empty or failed slot has the loss NaN.
        """

    @abstractmethod
    def identity(self) -> Any:
        """All that decides the later rounds, for a store to compare."""

    def candidate(self, point: Point, round: int) -> tuple[dict[str, Any], Recipe]:
        return self.space.candidate(point)

    def training_rows(self, rows: Rows, truth: Truth) -> list[Rows]:
        """What each round trains on, of one inner training set."""
        return [rows] * len(self.sizes)

    def resources(self, round: int, n_rows: int) -> int | None:
        return None

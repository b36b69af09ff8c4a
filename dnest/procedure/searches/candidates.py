"""From an estimator and a grid or a search to the candidates."""

from dataclasses import dataclass
from typing import Any

from dnest.procedure.estimators.recipe import Recipe, Template
from dnest.procedure.estimators.traits import chain_of
from dnest.procedure.searches.rounds import Rounds
from dnest.procedure.searches.space import Point, Space


@dataclass(frozen=True, eq=False)
class Candidates:
    """In grid order: each candidate's parameters as the user wrote them, and its recipe.

    Of an adaptive search these are the first round's, and `rounds` fills the later slots.
    """

    params: list[dict[str, Any]]
    recipes: list[Recipe]
    templates: list[Template]
    rounds: Rounds | None = None

    @classmethod
    def of(cls, space: Space, points: list[Point], rounds: Rounds | None = None) -> "Candidates":
        made = [rounds.candidate(p, 0) if rounds else space.candidate(p) for p in points]
        params, recipes = map(list, zip(*made, strict=True))
        return cls(params, recipes, list(space.templates.values()), rounds)

    @property
    def n_slots(self) -> int:
        return sum(self.rounds.sizes) if self.rounds else len(self)

    @property
    def n_tried(self) -> int:
        """The most distinct candidates in one branch."""
        return max(len(self), len(self.rounds.contenders) if self.rounds else 0)

    @property
    def description(self) -> str:
        return " or ".join(dict.fromkeys(chain_of(t.estimator) for t in self.templates))

    def in_slot(self, slot: int, points: Any) -> tuple[dict[str, Any], Recipe]:
        """`points` are what one branch's search put into the slots."""
        if self.rounds is None or slot < len(self):
            return self.params[slot], self.recipes[slot]
        return self.rounds.candidate(points[slot], self.rounds.round_of(slot))

    def __len__(self) -> int:
        return len(self.recipes)

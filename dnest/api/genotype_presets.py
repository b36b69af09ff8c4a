"""The presets that read genotypes from disk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dnest.models.encoder import TableEncoder

# A model and its grid. Each list of values starts at its simple end, which wins ties.
Model = tuple[Any, dict[str, list[Any]]]
TASKS = ("regression", "classification")


@dataclass(frozen=True)
class GenotypeProblem:
    """`encoder` is for `Genotypes.table`; it has the task and the covariates, and is unfitted."""

    task: str
    n_people: int
    n_markers: int
    encoder: TableEncoder


# A maker's model has `takes_genotypes = True`, and keeps the problem's encoder as `encoder`.
MAKERS: dict[str, Callable[[GenotypeProblem], Model]] = {}


def maker_of(name: str, task: str) -> Callable[[GenotypeProblem], Model] | None:
    """None for a preset that needs the genotypes as an array."""
    return MAKERS.get("ridge" if name == "logistic" else name) if task in TASKS else None

"""The presets that read genotypes from disk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from dnest.errors import warn
from dnest.models.encoder import TableEncoder
from dnest.models.polygenic.clumping import Clumping, check_places
from dnest.models.polygenic.penalized import GBLUP, Z_PENALTIES, PolygenicLasso, check_gblup_size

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
    genotypes: Any  # only its list of markers is read


def _clumping(problem: GenotypeProblem) -> Model:
    if unplaced := check_places(problem.genotypes):
        warn(f"Clumping omits markers whose chromosome or position is 0: {unplaced:,} of them.")
    thresholds = [5e-8, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.5]
    model = Clumping(task=problem.task, encoder=problem.encoder)
    return model, {"p_value": thresholds, "r2": [0.02, 0.1, 0.2, 0.5, 0.8], "window_kb": [250, 100]}


def _lasso(ratios: list[float], problem: GenotypeProblem) -> Model:
    model = PolygenicLasso(l1_ratio=ratios[0], task=problem.task, encoder=problem.encoder)
    return model, {"z_penalty": list(Z_PENALTIES)} | ({"l1_ratio": ratios} if ratios[1:] else {})


def _gblup(problem: GenotypeProblem) -> Model:
    check_gblup_size(problem.n_people)
    shares = [0.001, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97]
    return GBLUP(task=problem.task, encoder=problem.encoder), {"heritability": shares}


# A maker's model has `takes_genotypes = True`, and keeps the problem's encoder as `encoder`.
MAKERS: dict[str, Callable[[GenotypeProblem], Model]] = {
    "clumping": _clumping,
    "lasso": partial(_lasso, [1.0]),
    "elastic_net": partial(_lasso, [0.9, 0.5, 0.1]),
    "ridge": _gblup,
}


def maker_of(name: str, task: str) -> Callable[[GenotypeProblem], Model] | None:
    """None for a preset that needs the genotypes as an array."""
    return MAKERS.get("ridge" if name == "logistic" else name) if task in TASKS else None

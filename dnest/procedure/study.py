"""A procedure, and the study that it becomes once it is checked against data."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dnest.data.rows import Rows
from dnest.procedure.adjusting.arguments import Adjusting
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.importance import Shuffles
from dnest.procedure.metrics.base import Metric, Pooling
from dnest.procedure.rules import Best, Rule
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.base import Task

MAX_FITS = 5_000_000


@dataclass(frozen=True, eq=False)
class Procedure:
    estimator: Any
    param_grid: Any
    _: KW_ONLY
    outer: Any = None
    inner: Any = None
    repeats: int = 1
    scoring: Any = None
    rule: Rule = Best()  # noqa: RUF009 (it is immutable)
    pooling: Pooling = "rows"
    final: bool = True
    seed: int = 0
    positive: Any = None
    threshold: Any = None
    calibration: str | bool | None = None
    early_stopping: bool | float | None = None
    importance: bool | int = False
    covariates_only: Any = None
    weigh_fits: bool = True
    frozen_is_independent: bool = False
    max_fits: float = MAX_FITS


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that is fixed before the first fit. It holds no X and no y."""

    candidates: Candidates
    design: Design
    metrics: tuple[Metric, ...]
    rule: Rule
    pooling: Pooling
    task: Task
    pairwise: bool
    seed: int
    adjusting: Adjusting | None
    shuffles: Shuffles | None
    search: dict[str, Any] | None  # its kind and description
    scoring: dict[str, Any]  # each metric as the user gave it, by name
    # For each inner training set of a search in rounds, the rows that each round trains on.
    rounds_train_on: dict[Rows, list[Rows]]
    covariates_only: Recipe | None

    @property
    def n_fits(self) -> int:
        """Inner fits and refits, the final model's included; a block of importances counts too."""
        fits = sum(len(b.inner) * self.candidates.n_slots + 1 for b in self.design.all_branches)
        fits += len(self.design.outer) if self.covariates_only else 0
        return fits + (len(self.shuffles.blocks) * len(self.design.outer) if self.shuffles else 0)

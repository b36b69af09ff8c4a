"""What nodes are given, and what they hand on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dnest.data.dataset import Dataset
from dnest.data.rows import Array, Rows
from dnest.graph.user_code.environment import Environment, Failure
from dnest.procedure.adjusting.arguments import Adjusting, Labels
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.metrics.base import Metric, Pooling
from dnest.procedure.rules import Rule
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.searches.space import Point
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.target import Truth
from dnest.process_state import Caught


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    """What every node knows of the study. The first metric selects."""

    environment: Environment
    metrics: tuple[Metric, ...]
    pooling: Pooling
    task: Task
    adjusting: Adjusting | None
    repeats: Array  # of each outer fold


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What one branch's selection chooses from, and how. `where` names the branch in messages."""

    rule: Rule
    candidates: Candidates
    repeats: Array  # of each inner fold
    where: str
    # Whether X is so large that plain fits are not spent on choosing between equivalent models.
    fits_are_costly: bool = False


@dataclass(frozen=True, eq=False)
class Proposal:
    """What a search has put into its slots up to this round, and the losses before this round."""

    round: int
    points: tuple[Point | None, ...]
    losses: Array


# The method of a classifier that a threshold or a calibration is learned on, and what it gave.
Output = tuple[str, Array]


@dataclass(eq=False, slots=True)
class Fit:
    recipe: Recipe
    model: Any
    seconds: float
    warnings: tuple[Caught, ...]
    failure: Failure | None = None


@dataclass(eq=False, slots=True)
class Stage:
    """Rows after the steps of a pipeline so far, with those steps as fitted."""

    data: Dataset
    fits: tuple[Fit, ...] = ()
    # Each candidate's share of the time that these steps took.
    seconds: float = 0.0
    warnings: tuple[Caught, ...] = ()
    failure: Failure | None = None


@dataclass(eq=False, slots=True)
class Scores:
    """Some candidates' sums on one inner fold. A candidate in `failures` has NaN or none."""

    fold: int
    candidates: Sequence[int]
    weight: float
    sums: list[Array | None] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)
    warnings: dict[int, tuple[Caught, ...]] = field(default_factory=dict)
    # How many candidates a sweep left to plain fits, by its reason.
    declined: dict[str, int] = field(default_factory=dict)
    # Only where the study adjusts its winners: the validation rows' labels, and each candidate's
    # output for them.
    labels: Any = None
    outputs: dict[int, Output] = field(default_factory=dict)
    # Of an iterative sweep: the scores of two sets of models that plain fits might give instead.
    nearby: Sequence["Scores"] = ()
    rechecked: bool = False  # whether these are plain fits of a shortlist

    def put(self, i: int, plain: "Scores") -> None:
        """Take the score of the candidate at position `i` from a plain fit."""
        self.weight, self.labels = plain.weight, self.labels or plain.labels
        self.sums[i], self.seconds[i] = plain.sums[0], plain.seconds[0]
        self.failures |= plain.failures
        self.warnings |= plain.warnings
        self.outputs |= plain.outputs
        for near in self.nearby:  # a plain fit leaves no doubt
            near.put(i, plain)


@dataclass(frozen=True, eq=False)
class Selection:
    """One branch's tuning. Arrays have the shape (inner folds, candidates)."""

    winner: int
    recipe: Recipe
    score: float
    fold_scores: Array
    seconds: Array
    failures: Mapping[tuple[int, int], Failure]
    warnings: Mapping[tuple[int, int], tuple[Caught, ...]]
    declined: Counter[str]
    points: tuple[Point | None, ...] = ()  # of a search in rounds
    held_out: Sequence[tuple[Labels, Output]] = ()  # the winner's, for each inner fold
    n_rechecked: int = 0  # inner fits


@dataclass(frozen=True, eq=False)
class Adjustment:
    method: str
    calibrator: Any = None
    threshold: float | None = None
    inner_risks: Any = None  # the winner's calibrated predictions for the inner validation rows


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One outer fold: predictions by method, and for each metric its method and its sums."""

    rows: Rows
    truth: Truth
    responses: Mapping[str, Any]
    methods: Sequence[str | None]
    sums: Sequence[Array | None]
    warnings: tuple[Caught, ...]
    features: Any = None  # what `read_features` found in the refitted model
    threshold: float | None = None
    rounds: int | None = None  # after early stopping
    # Why a further metric has no sums here, by its position.
    causes: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Pooled:
    """One metric over all outer folds. `influence` has an array for each fold, if any has."""

    estimate: float
    fold_scores: Array
    influence: Sequence[Array] | None
    cause: str = ""  # why the estimate, or else the influence, is missing

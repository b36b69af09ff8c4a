"""The facts of a run that are not tables. `views/about.py` puts them into words."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from dnest.procedure.metrics.base import Pooling


class StepFacts(TypedDict):
    name: str  # of the class; dnest's own start with "dnest."
    inside: list[str]  # the classes of the estimators among its parameters
    l1_ratio: float | None  # of dnest's own linear models, unless it is tuned


class PermutationFacts(TypedDict):
    p_value: float
    n_permutations: int
    scheme: str


@dataclass(frozen=True)
class RunRecord:
    """Every value can be saved as JSON. A new field needs a default, for runs saved without it."""

    # The data
    n_rows: int
    task: str
    classes: list[Any] | None
    y_fields: list[str] | None  # of a structured y
    grouped: bool
    weighted: bool
    digests: dict[str, str | None]  # of the data and the outer folds, by which runs are paired
    # The folds, with the kinds of `Design`
    outer: str
    inner: str
    n_inner: int
    partitions: bool
    time_ordered: bool
    layout_keys: list[str]  # what the rows of the table `layout` are sorted by
    # The procedure
    estimator: str  # the classes of all pipelines
    steps: list[list[StepFacts]]  # of each distinct pipeline
    n_candidates: int
    search: dict[str, Any] | None  # its kind, description and distributions; None for a grid
    rule: str | None  # see `rules.name_of`
    weigh_fits: bool
    calibration: str | None  # the method
    threshold_metric: str | None
    stops_early: bool
    stopping_share: float | None  # of the training rows; None if the library decides
    scoring: dict[str, Any]  # by metric: a built-in name, a matrix of costs, or a digest of code
    pooling: Pooling
    seed: int
    versions: dict[str, str]
    # The outcome
    baselines: dict[str, list[str]]  # each constant prediction, and the metrics that it serves
    credits_fold_differences: list[str]  # R² metrics that are pooled over groups or periods
    stability: dict[str, float] | None
    final_params: dict[str, Any] | None
    final_inner_score: float | None
    final_threshold: float | None
    positive: Any = None  # of two classes, the label of the positive one, if that is known
    threshold_class: Any = None  # the label that a score at or above a threshold predicts
    covariates: list[str] = field(default_factory=list)
    # By metric: the covariates' own estimate, and the run's difference, low, high and p_value.
    covariates_only: dict[str, dict[str, float]] = field(default_factory=dict)
    # If subjects recur over time: the share of held-out rows whose subject was trained on.
    known_subjects: float | None = None
    n_rechecked: int = 0
    permutation_test: PermutationFacts | None = None
    accepted_changes: dict[str, str] = field(default_factory=dict)

    @property
    def search_kind(self) -> str:
        return self.search["kind"] if self.search else "grid"

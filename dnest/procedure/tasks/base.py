"""What a study needs to know about the kind of target that it predicts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from dnest.data.rows import Array

if TYPE_CHECKING:
    from dnest.procedure.metrics.base import Metric
    from dnest.procedure.splits.design import Design
    from dnest.procedure.tasks.target import Truth


@dataclass(frozen=True, eq=False)
class Task:
    """A kind of prediction. Each kind is a subclass in a file of its own, listed in `registry.py`.

    This class itself serves what dnest has no special knowledge of, such as clustering or several
    columns of labels: folds are not stratified, and there is no baseline.
    """

    # The name in `preset(..., task)` and `--task`.
    name: ClassVar[str] = "other"
    # The values of `about["task"]` that stand for this class.
    recorded_names: ClassVar[tuple[str, ...]] = ("other",)
    # Of the presets. The first selects, and is the only one in Python. The command reports all.
    default_metrics: ClassVar[tuple[str, ...]] = ()
    default_preset: ClassVar[str] = ""
    link: ClassVar[str] = "identity"  # of the presets' linear model
    # Metrics to suggest when one that is computed in each fold is undefined there.
    pooled_metrics: ClassVar[str] = "'mse' or 'r2'"
    # The plots of held-out predictions that apply, by their names in `Result.plot`.
    plots: ClassVar[tuple[str, ...]] = ("predicted", "residuals", "calibration")
    # Whether `strata` of y balance the folds, so that permuting y changes the folds.
    stratified: ClassVar[bool] = False
    # Whether a scikit-learn scorer can be computed from stored predictions, without the model.
    replays_scorers: ClassVar[bool] = False

    # The sorted labels of the whole study, for classification.
    classes: Array | None = None
    # Of two classes, the position of the positive one. None if nothing shows which it is.
    positive: int | None = None

    @classmethod
    def of(cls, y: Array | None) -> Self | None:
        """The task for this y, or None if y has another form. Raises if its values are unfit."""
        return cls()

    @property
    def recorded_name(self) -> str:
        return self.recorded_names[0]

    @property
    def threshold_class(self) -> int:
        """The position of the class whose probability a decision threshold applies to."""
        return 1 if self.positive is None else self.positive

    def label_at(self, position: int | None) -> Any:
        return None if self.classes is None or position is None else self.classes.tolist()[position]

    def strata(self, y: Any) -> Array:
        """A label for each row, from y as the user gave it. Only called if `stratified`."""
        raise NotImplementedError

    def baseline(self, truth: "Truth") -> "Baseline | None":
        return None


class Baseline(ABC):
    """A model without skill, which makes one prediction for all rows of an outer fold."""

    def __init__(self, truth: "Truth") -> None:
        self.truth = truth

    @abstractmethod
    def predict(self, metric: "Metric", design: "Design") -> tuple["Truth", list[Array], str]:
        """The targets to score against, each outer fold's prediction, and the model in words.

        A prediction is one row of output of the metric's first method.
        """

"""What a validation gives back."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnest.results.new_data.validating import Validated
from dnest.views.validation import summarize


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Validated):
    """The final model's performance on a second table. ``print(validation)`` gives a summary.

    Attributes
    ----------
    metrics : DataFrame, indexed by metric
        estimate, low, high, interval, direction; and the run's own figures, as nested_estimate,
        nested_low and nested_high.
    calibration : DataFrame
        estimate, low and high of observed_over_expected (for risks) or actual_over_expected (for
        numbers that are not negative), of slope and of intercept.
    predictions : DataFrame
        row, id, y_true, y_pred; group, weight and ``proba_<label>`` where there are any.
    is_training_data : bool
        Whether X is the table that the model was fitted on.
    cautions : list of str
        Other reasons to doubt the figures, such as groups that training had too.
    markers : dict or None
        For genotypes, how many of the model's markers they have, and how much of its weight.
    """

    @property
    def estimate(self) -> float:
        """The first metric."""
        return float(self.metrics["estimate"].iloc[0])

    @property
    def low(self) -> float:
        """The lower end of the 95% interval for `estimate`."""
        return float(self.metrics["low"].iloc[0])

    @property
    def high(self) -> float:
        """Its upper end."""
        return float(self.metrics["high"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    def report(
        self,
        filename: str | os.PathLike[str] = "validation.html",
        *,
        title: str = "Validation of the final model",
        notes: Sequence[str] = (),
    ) -> Path:
        """Write one self-contained page, and return its path. `notes` are sentences on the data."""
        from dnest.views.report.validation import write_validation

        return write_validation(self, Path(filename).expanduser(), title, notes)

    def plot(self, kind: str) -> Any:
        """One of the plots of predictions, such as "roc" or "calibration", as a figure."""
        from dnest.views.plots import plot

        return plot(self, kind)

    def __repr__(self) -> str:
        return summarize(self)

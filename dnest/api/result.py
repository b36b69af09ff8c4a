"""What a run gives back."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dnest.api.validation import Validation
from dnest.data.checks import check_data
from dnest.data.features import features_of
from dnest.errors import InputError
from dnest.inspection.equation import coefficient_table
from dnest.results import saving
from dnest.results.finished import FinishedRun
from dnest.results.new_data.marker_checks import Coverage
from dnest.results.new_data.predicting import predict, ready_model
from dnest.results.new_data.preparing import prepare_rows
from dnest.results.new_data.validating import validate
from dnest.results.rescoring import rescore
from dnest.views.about import as_dict
from dnest.views.markers import warn_of_gaps
from dnest.views.summary import notes_on_fits, summarize


@dataclass(frozen=True, eq=False, repr=False)
class Result(FinishedRun):
    """The outcome of nested cross-validation. ``print(result)`` gives a summary.

    Attributes
    ----------
    metrics : DataFrame, indexed by metric
        estimate, low, high, fold_mean, fold_sd, direction, combined, interval.
    folds : DataFrame
        repeat, fold, n_train, n_test, candidate, params, inner_score, score, and
        ``score_<metric>`` for each further metric.
    inner : DataFrame
        repeat, fold, candidate, inner_fold, score, seconds. These scores chose the winners; they
        are not a measure of performance.
    predictions : DataFrame
        row, id, repeat, fold, y_true, y_pred; any group, subject and ``proba_<label>``. What the
        covariates alone predict follows, as in ``covariates_y_pred``.
    candidates : DataFrame
        candidate, params, wins.
    failures, warnings : DataFrame
        What candidates raised or warned of, and where. repeat and fold are missing for the final
        model's tuning, and inner_fold for a refit.
    baseline : DataFrame, indexed by metric
        estimate, of a model without skill; difference, this run's minus that; low, high, p_value.
    features : DataFrame
        feature, selected, coefficient, coefficient_sd, over the outer folds' models.
    layout : DataFrame
        repeat, fold, inner_fold, bin, train, test: the share of each bin of rows on each side.
    influence : DataFrame
        For each row of `predictions`, its part in the error of each metric that has such parts.
    importance : DataFrame
        repeat, fold, feature, importance, sd. Empty unless it was asked for.
    null_scores : DataFrame
        permutation, score. Empty without a permutation test.
    profile : DataFrame
        For each column of X, the figures by which `predict` and `validate` check new rows.
    final_model : estimator or None
        Tuned and fitted on all rows. A loaded result unpickles it when it is first asked for.
    about : dict
        The facts of the design that the summary states. It is worded from `record`, which is
        dnest's own and may change between releases.
    declined : dict
        How many inner fits a sweep left to plain fits once it saw the data, by its reason.
    """

    @cached_property
    def about(self) -> dict[str, Any]:
        return as_dict(self.record)

    @cached_property
    def final_model(self) -> Any:
        return self._model.load()

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The final linear model in the data's own units. docs/final-model.md has the columns."""
        if self.final_model is None:
            raise InputError("The run has no final model. Run it with final=True.")
        return coefficient_table(self.final_model, self.record.positive)

    @property
    def covariates_only(self) -> pd.DataFrame:
        """By metric: estimate, of the covariates alone; difference, this run's minus that; low,
        high, p_value. Empty without covariates."""
        table = pd.DataFrame.from_dict(self.record.covariates_only, "index")
        return table.reindex(columns=self.baseline.columns).rename_axis("metric")

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result as Parquet and JSON, which `dnest.load`, pandas or R can read.

        `overwrite` allows replacing another run of dnest's, and never any other file.
        """
        saving.write(Path(folder).expanduser(), self, self.about, overwrite)

    def rescore(self, metrics: Any = None, by: Any = None) -> pd.DataFrame:
        """Metrics and their intervals from the stored predictions. Nothing is fitted.

        Parameters
        ----------
        metrics : name, scorer or Loss, or a list or dict of them
            By default those of the run. A scorer must need nothing but predictions.
        by : array, Series or frame with a row for each row of the data, optional
            Score each subgroup apart. Missing values make a subgroup of their own.

        Returns
        -------
        DataFrame
            As `metrics`. With `by`: its columns, then metric, n, n_folds, estimate, low, high,
            direction, interval. With covariates also covariates_only, their own estimate;
            difference, the run's minus that; difference_low and difference_high.
        """
        return rescore(self, metrics, by)

    def predict(
        self,
        X: Any,
        *,
        row_params: Mapping[str, Any] | None = None,
        accept_columns: Collection[str] = (),
    ) -> pd.DataFrame:
        """The final model's prediction for each row, and ``proba_<label>`` if it gives those.

        A column that is empty, or far from what training saw, is refused unless `accept_columns`
        names it. `row_params` are values that the model needs beside X, such as an offset.
        `Genotypes` are matched by id and alleles, and ``attrs["markers"]`` says what was found.
        """
        X, coverage = self._new_rows(features_of(X).values, accept_columns)
        table = predict(ready_model(self.final_model, X, row_params or {}), X)
        table.attrs |= {"markers": vars(coverage)} if coverage else {}
        return table

    def _new_rows(self, X: Any, accepted: Collection[str]) -> tuple[Any, Coverage | None]:
        X, coverage = prepare_rows(self, ready_model(self.final_model, X, {}), X, accepted)
        if coverage:
            warn_of_gaps(coverage)
        return X, coverage

    def validate(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        row_params: Mapping[str, Any] | None = None,
        metrics: Any = None,
        accept_columns: Collection[str] = (),
    ) -> Validation:
        """Score the final model, unchanged, on a second table that has the outcome.

        Parameters
        ----------
        X, y, groups, sample_weight, row_params
            As for `NestedCV.plan`. With `groups`, the intervals count groups and not rows.
        metrics : name, scorer or Loss, or a list or dict of them
            By default those of the run.
        accept_columns : list of str
            Columns to use although they are empty, or far from what training saw.
        """
        data = check_data(X, y, row_params, None, groups=groups, sample_weight=sample_weight)
        X, coverage = self._new_rows(data.dataset.X, accept_columns)
        data = replace(data, dataset=data.dataset.with_features(X))
        validated = validate(self, self.final_model, data, metrics)
        return Validation(**vars(replace(validated, markers=vars(coverage) if coverage else None)))

    def report(self, filename: str | os.PathLike[str] = "report.html", **options: Any) -> Path:
        """Write one self-contained page, and return its path. docs/report.md has the options."""
        from dnest.views.report import write_report

        return write_report(self, Path(filename).expanduser(), **options)

    def methods(self) -> str:
        """A paragraph for the methods section of a paper."""
        from dnest.views.methods import describe_methods

        return describe_methods(self)

    def checks(self) -> pd.DataFrame:
        """What deserves a second look in this run, and what to do about it."""
        from dnest.views.checks import run_checks

        return run_checks(self)

    def plot(self, kind: str) -> Any:
        """One of the report's plots, as a matplotlib figure. docs/report.md lists the kinds."""
        from dnest.views.plots import plot

        return plot(self, kind)

    def _repr_html_(self) -> str:
        from dnest.views.report import for_notebook

        return for_notebook(self)

    @property
    def estimate(self) -> float:
        """The first metric over all outer folds."""
        return float(self.metrics["estimate"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        """An approximate and conservative 95% interval for `estimate`."""
        return float(self.metrics["low"].iloc[0]), float(self.metrics["high"].iloc[0])

    @property
    def stability(self) -> dict[str, float] | None:
        """index, low and high of the folds' agreement on features; None if none are selected."""
        return self.record.stability

    @property
    def final_params(self) -> dict[str, Any] | None:
        return self.record.final_params

    def __repr__(self) -> str:
        return summarize(self, notes_on_fits(self))


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a saved run, or the store of a finished one. Nothing is unpickled."""
    return Result(**vars(saving.read(Path(folder).expanduser())))

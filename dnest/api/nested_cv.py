"""The procedure, as users write it down."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone

from dnest.api.plan import Plan
from dnest.api.result import Result
from dnest.api.setup import Setup
from dnest.data.checks import check_data
from dnest.errors import InputError, suggest
from dnest.models.covariates import covariates_alone
from dnest.procedure.searches.grid_and_random import copied
from dnest.procedure.study import Procedure


@dataclass(frozen=True, eq=False)
class NestedCV(Procedure):
    """A tuning procedure and the way to assess it. It is immutable and holds no data.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
    param_grid : dict, list of dicts or search
        As `GridSearchCV` takes it; or a `RandomSearch`, `HalvingSearch` or `BayesSearch`.
    outer, inner : int or splitter, optional
        By default 5 folds, or as many as fit the groups, the times or a rare class.
        A number of folds follows `groups`, `time` and `stratify` in both loops. `outer` may be a
        list of (train, test) pairs. ``inner="aligned"`` uses the other outer folds.
    repeats : int
        Of the outer folds, each time shuffled anew.
    scoring : name, scorer, Loss, or a list or dict of those
        The first selects. The default is what `threshold` is tuned for; or for a preset log loss
        or the deviance of its task; or else "mse" or "accuracy".
    rule : Best, OneSE or callable
        A callable takes `InnerScores` and returns a position in it.
    pooling : {"rows", "folds"}
        "folds" takes the plain mean of fold scores, as scikit-learn does.
    final : bool
        Whether to tune and fit a model on all rows as well.
    seed : int
        For the folds, and for every estimator and splitter that has no seed of its own.
    positive : label, optional
        Of two classes, the one that recall, precision, F1, the threshold and the plots are about.
        By default the evident one: 1 beside 0, 2 beside 1, "yes", "case" and the like.
    threshold : name, scorer, Loss, Costs or True, optional
        Tune a binary classifier's decision threshold for this metric (True: the first of
        `scoring`), on the winner's predictions for the inner validation rows.
    calibration : {"logistic", "sigmoid", "isotonic", "temperature", False}, optional
        Calibrate probabilities on those same predictions. By default a preset gets "logistic"
        where its tuning would leave the risks unusable, and any other estimator none.
    early_stopping : bool or float, optional
        Stop boosting on a part of each fit's own training rows that respects groups and time; a
        float is that part's share. By default this is done for a model that is set to stop early
        and either cannot split its rows itself or would ignore the groups or the time.
    importance : bool or int
        Measure held-out permutation importance, with this many shuffles of each feature (True: 5).
    covariates_only : estimator, optional
        A model that is fitted on every outer training set without tuning, for the run's gain over
        it. A preset with covariates brings its own.
    weigh_fits : bool
        False applies `sample_weight` to the scores alone.
    frozen_is_independent : bool
        Declares that every `FrozenEstimator`, and any model in `fit_params`, was fitted on other
        data than this.
    max_fits : int
        Larger plans are refused.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> cv = NestedCV(Ridge(), {"alpha": [0.01, 0.1, 1]}, scoring="r2")
    >>> round(cv.run(*load_diabetes(return_X_y=True)).estimate, 1)
    0.5
    """

    def __post_init__(self) -> None:
        # Later changes to the user's objects must not change the procedure.
        with suppress(TypeError, RuntimeError, AttributeError):  # `plan` names the fault
            object.__setattr__(self, "estimator", clone(self.estimator))
        object.__setattr__(self, "param_grid", copied(self.param_grid))
        if isinstance(self.outer, Iterator):
            object.__setattr__(self, "outer", list(self.outer))

    def plan(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        stratify: Any = None,
        time: Any = None,
        subjects: Any = None,
        fold_ids: Any = None,
        row_params: Mapping[str, Any] | None = None,
        fit_params: Mapping[str, Any] | None = None,
    ) -> Plan:
        """Check the input, then build and audit the graph. Nothing is fitted.

        Parameters
        ----------
        X : array, frame, sparse matrix, list or SharedParquet of shape (n_rows, ...)
        y : array, Series or frame of shape (n_rows,) or (n_rows, n_targets)
        groups : shape (n_rows,)
            Rows of one group are never on both sides of a split.
        sample_weight : shape (n_rows,)
            Weighs the fits, the inner scores and the outer scores.
        stratify : shape (n_rows,)
            Values to balance across folds. Continuous ones are cut into quantile bins.
        time : shape (n_rows,)
            Numbers or dates. Every fit is trained on rows before those it is scored on.
        subjects : shape (n_rows,)
            With `time`: who each row is about, if subjects recur, as renewed policies do. A
            subject's past may train a model that is tested on its future, which `groups` forbids.
        fold_ids : shape (n_rows,)
            Each row's outer fold.
        row_params : dict
            Further per-row values, such as an offset. They go to `fit`, and with their rows to
            `transform` and `predict`. A name without a step's prefix is for the last step.
        fit_params : dict
            Arguments of `fit` that are not per row, such as ``coef_init``, named in the same way.
        """
        data = check_data(
            X,
            y,
            groups=groups,
            sample_weight=sample_weight,
            stratify=stratify,
            time=time,
            subjects=subjects,
            fold_ids=fold_ids,
            row_params=row_params,
            fit_params=fit_params,
        )
        procedure = self
        if self.covariates_only is None and (alone := covariates_alone(self.estimator)):
            procedure = replace(self, covariates_only=alone)
        return Plan(Setup.of(procedure, data))

    def run(self, X: Any, y: Any, **options: Any) -> Result:
        """`plan` and then `Plan.run`, with the options of both."""
        of_plan, of_run = split_options("run", options)
        return self.plan(X, y, **of_plan).run(**of_run)


def split_options(caller: str, options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of `NestedCV.plan`, and those of `Plan.run`."""
    of_plan, of_run = (
        set(inspect.signature(f).parameters) - {"self"} for f in (NestedCV.plan, Plan.run)
    )
    for name in options.keys() - of_plan - of_run:
        if name in inspect.signature(NestedCV).parameters:
            raise InputError(f"{caller} takes no argument {name!r}. Give it to NestedCV.")
        raise InputError(f"{caller} takes no argument {name!r}. {suggest(name, of_plan | of_run)}")
    return (
        {name: options[name] for name in of_plan & options.keys()},
        {name: options[name] for name in of_run & options.keys()},
    )

"""Constant arguments of `fit` reach it whole and unspoiled, and carry nothing of the rows."""

import numpy as np
import pytest
from outcomes import small
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from dnest import InputError, StoreError

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
y = X @ [1.0, 2.0, 3.0]
SGD = SGDRegressor(max_iter=1, tol=None, random_state=0)
PIPED = Pipeline([("step", FunctionTransformer()), ("last", SGD)])


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (SGD, "coef_init"),
        (PIPED, "coef_init"),
        (PIPED, "last__coef_init"),
        (TransformedTargetRegressor(PIPED), "last__coef_init"),
        (VotingRegressor([("a", SGD), ("b", PIPED)]), "coef_init"),
    ],
)
def test_every_fit_starts_from_the_given_value(estimator, name, optimize):
    start, weights = np.array([5.0, 5.0, 5.0]), rng.uniform(1, 2, 60)
    result = small(estimator, outer=KFold(3)).run(
        X, y, fit_params={name: start}, sample_weight=weights, scheduler="sync", optimize=optimize
    )
    expected = [
        clone(SGD)
        .fit(X[train], y[train], coef_init=np.full(3, 5.0), sample_weight=weights[train])
        .predict(X[test])
        for train, test in KFold(3).split(X)
    ]
    np.testing.assert_allclose(result.predictions.y_pred, np.concatenate(expected))
    assert (start == 5).all()
    assert "RowParams" not in repr(vars(result.final_model))
    assert type(result.final_model) is type(estimator)


def stop_at_two(stage, *_):
    return stage == 1


@pytest.mark.parametrize("early_stopping", [None, True])
def test_sweeps_and_early_stopping_keep_them(early_stopping):
    cv = small(GradientBoostingRegressor(), {"n_estimators": [2, 9]}, early_stopping=early_stopping)
    result = cv.run(X, y, fit_params={"monitor": stop_at_two}, scheduler="sync")
    scores = result.inner.groupby("candidate").score.sum()
    assert scores[0] == scores[1]
    assert result.final_model.n_estimators_ == 2


@pytest.mark.parametrize(
    ("fit_params", "message"),
    [
        ({"last__extra": y}, "row_params"),
        ({"extra": {"data": [(X, y)]}}, "row_params"),
        ({"eval_set": [(X[:9], y[:9])]}, "early_stopping"),
        ({"last__sample_weight": 2}, "sample_weight="),
        ({"init_model": "model.txt"}, "frozen_is_independent"),
        ({"coef_ini": 0}, "fit_params holds 'coef_ini'.*coef_init"),
        (["coef_init"], "must be a dict"),
    ],
)
def test_refusals(fit_params, message):
    with pytest.raises(InputError, match=message):
        small(PIPED).plan(X, y, fit_params=fit_params)


def test_as_many_coefficients_as_rows_are_no_leak():
    small(SGD).plan(rng.normal(size=(60, 60)), y, fit_params={"coef_init": np.zeros(60)})


def test_another_value_is_other_work(tmp_path):
    options = {"store": tmp_path / "run", "scheduler": "sync"}
    small(SGD).run(X, y, fit_params={"coef_init": np.zeros(3)}, **options)
    with pytest.raises(StoreError):
        small(SGD).run(X, y, fit_params={"coef_init": np.ones(3)}, **options)

"""Bad input is refused by `plan`, which fits nothing, with a message that names the cause."""

import inspect

import numpy as np
import pandas as pd
import pytest
from references import classification, regression
from sklearn import metrics as sk
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import dnest

N = 30
X, Y = regression(N)
ROWS, ONES = np.arange(N), np.ones(N)
CLASSES = {"estimator": LogisticRegression(), "param_grid": [{}], "y": classification(N)[1]}
TEXT = CLASSES | {"y": np.array(["case", "control"])[CLASSES["y"]]}
THREE = CLASSES | {"y": ROWS % 3}
NAIVE = pd.date_range("2024", periods=N)


def plan(**given):
    given = {"estimator": Ridge(), "param_grid": {"alpha": [1, 2]}, "X": X, "y": Y} | given
    data = {
        k: given.pop(k) for k in inspect.signature(dnest.NestedCV.plan).parameters if k in given
    }
    return dnest.NestedCV(**given).plan(**data)


def spoil(values, value):
    return [*values[:4], value, *values[5:]]


PER_ROW = ["y", "groups", "sample_weight", "stratify", "time", "fold_ids"]
REFUSALS = [
    *[({name: ONES[1:]}, f"{name} has 29 rows but X has 30") for name in PER_ROW],
    *[({name: spoil(ONES, np.nan)}, rf"{name} is missing.*positions 4\)") for name in PER_ROW],
    *[({name: "column"}, f"{name} must hold one entry for each row") for name in PER_ROW],
    *[({name: X}, f"{name} has shape") for name in PER_ROW[1:]],
    *[({name: X.tolist()}, f"{name} has shape") for name in PER_ROW[1:]],
    ({"X": X[:2], "y": Y[:2]}, "at least 3"),
    ({"X": None}, "X must hold"),
    ({"X": pd.DataFrame(X), "y": pd.Series(Y)[::-1]}, "another order"),
    ({"y": None}, "y is None"),
    ({"y": spoil(Y, np.inf)}, "infinite"),
    ({"y": pd.Series(spoil(Y, np.inf), dtype=object)}, "infinite"),
    ({"y": pd.array(spoil(ROWS, None), dtype="Int64")}, "y is missing"),
    ({"y": [[1]] * (N - 1) + [[1, 2]]}, "y holds rows of different lengths"),
    ({"y": TEXT["y"]}, "needs numbers"),
    (TEXT | {"y": spoil(TEXT["y"], np.nan)}, "y is missing"),
    (TEXT | {"y": pd.Series(spoil(TEXT["y"], 1))}, "different types"),
    (CLASSES | {"y": Y}, "continuous"),
    (CLASSES | {"y": ONES}, "single class"),
    ({"sample_weight": spoil(ONES, -1)}, "sample_weight is negative in 1 of 30"),
    ({"sample_weight": spoil(ONES, np.inf)}, "sample_weight is infinite"),
    ({"sample_weight": 0 * ONES}, "zero in every row"),
    ({"sample_weight": ROWS == 0}, "zero weight"),
    ({"sample_weight": TEXT["y"]}, "must hold numbers"),
    ({"sample_weight": NAIVE}, "must hold numbers"),
    ({"sample_weight": ONES, "estimator": KNeighborsRegressor(), "param_grid": [{}]}, "weigh_fits"),
    ({"sample_weight": ONES, "scoring": lambda model, X, y: 0}, "takes no sample_weight"),
    ({"row_params": {"sample_weight": ONES}}, "Pass it as sample_weight="),
    ({"time": NAIVE.astype(str)}, "time holds text"),
    ({"time": spoil(list(NAIVE), NAIVE[4].tz_localize("UTC"))}, "time cannot be put in order"),
    (
        {"time": ROWS % 3, "outer": 5, "inner": 5},
        "11 distinct times with the inner folds, but there are 3",
    ),
    ({"time": ROWS % 5, "outer": 5}, "at most 4 outer and inner folds together"),
    ({"time": ROWS, "groups": ROWS % 5}, "nothing to train on"),
    ({"param_grid": {"alpah": [1]}}, "Did you mean 'alpha'"),
    ({"estimator": make_pipeline(Ridge())}, "Did you mean 'ridge__alpha'"),
    *[({"param_grid": grid}, "is empty") for grid in ({}, [], {"alpha": []})],
    ({"param_grid": {"alpha": 1}}, "must be a list"),
    ({"estimator": Ridge}, r"Did you mean Ridge\(\)"),
    ({"estimator": SVR(kernel="precomputed"), "param_grid": [{}]}, "must be square"),
    ({"scoring": "rsme"}, "Did you mean 'rmse'"),
    ({"scoring": []}, "at least one metric"),
    ({"scoring": ["mse", "mse"]}, "its own name"),
    ({"scoring": 3}, "scoring must be"),
    ({"scoring": sk.r2_score}, "make_scorer"),
    ({"scoring": lambda y, predicted: 0}, r"\(estimator, X, y\).*dnest.Loss"),
    ({"scoring": dnest.Loss("mse")}, "Loss needs a function"),
    ({"scoring": dnest.Loss(np.subtract, response="proba")}, "predict_proba"),
    ({"scoring": "accuracy"}, "is for classifiers"),
    ({"scoring": "poisson_deviance"}, "needs y ≥ 0"),
    (TEXT | {"scoring": "f1", "positive": "cases"}, "positive is 'cases'"),
    (TEXT | {"scoring": "f1:cases"}, "'case', 'control'"),
    (TEXT | {"scoring": "explained_variance"}, "does not suit y"),
    (THREE | {"scoring": "f1"}, "f1_macro"),
    (THREE | {"scoring": "roc_auc"}, "roc_auc_ovr"),
    (CLASSES | {"estimator": RidgeClassifier(), "scoring": "log_loss"}, "needs predict_proba"),
    *[({"outer": k}, "outer must be a whole number") for k in (1, 2.5, True, "5")],
    *[({"inner": k}, "inner must be a whole number") for k in (0, "align", ms.KFold)],
    ({"outer": 31}, "31 folds, but there are only 30 rows"),
    ({"inner": 25}, "25 folds, but there are only 24 rows"),
    ({"groups": ROWS % 4, "outer": 5}, "5 folds, but there are only 4 groups"),
    ({"groups": ROWS % 5, "inner": 5}, "inner.*5 folds, but there are only 4 groups"),
    ({"outer": ms.KFold(31)}, "KFold cannot split"),
    ({"outer": ms.GroupKFold()}, "Pass groups="),
    ({"outer": []}, "no splits"),
    ({"outer": [ROWS]}, r"\(train, test\) pair"),
    ({"outer": [(ROWS[:20], [30])]}, "from 0 to 29"),
    ({"outer": [(ROWS[:20], [25, 25])]}, "more than once"),
    ({"fold_ids": ONES}, "no training rows"),
    ({"fold_ids": ROWS % 3, "outer": ms.KFold()}, "Give one"),
    ({"fold_ids": ROWS % 3, "outer": 10}, "fold_ids holds 3 folds, but outer=10"),
    ({"repeats": 0}, "repeats must be"),
    *[
        ({"repeats": 2} | fixed, "only 1 different partition")
        for fixed in (
            {"outer": ms.KFold()},
            {"outer": ms.KFold(shuffle=True, random_state=0)},
            {"outer": N},
            {"fold_ids": ROWS % 3},
            {"time": ROWS, "outer": 2},
        )
    ],
    ({"inner": "aligned", "outer": 2}, "there are 2 outer folds"),
    ({"inner": "aligned", "time": ROWS}, "time-ordered"),
    ({"inner": "aligned", "outer": ms.ShuffleSplit(3)}, "exactly once"),
    ({"pooling": "mean"}, "pooling must be"),
    ({"seed": None}, "seed must be"),
    ({"max_fits": np.nan}, "max_fits must be"),
    ({"rule": dnest.Best}, "rule must be"),
    ({"rule": dnest.OneSE({"alpha": "big"})}, "'high' or 'low'"),
    ({"rule": dnest.OneSE({"alpha": ["high"]})}, "'high' or 'low'"),
    ({"rule": dnest.OneSE({"alpah": "high"})}, "Did you mean 'alpha'"),
    ({"rule": dnest.OneSE({"alpha": "high"}), "inner": ms.ShuffleSplit(1)}, "at least 2 inner"),
]


@pytest.mark.parametrize(("given", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
@pytest.mark.filterwarnings("ignore:With both groups and time")
def test_refusal(given, message):
    with pytest.raises(dnest.InputError, match=message):
        plan(**given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"outer": [(ROWS[:20], ROWS[19:])]}, "1 of the held-out rows"),
        ({"outer": ms.KFold(), "groups": ROWS % 10}, "outer trains on.*held-out groups"),
        ({"inner": ms.KFold(), "groups": ROWS % 10}, "inner.*held-out groups"),
        ({"fold_ids": ROWS % 3, "groups": ROWS % 10}, "fold_ids trains on.*held-out groups"),
        ({"inner": ms.KFold(), "time": ROWS}, "not before the held-out rows"),
    ],
)
def test_splits_that_leak(given, message):
    with pytest.raises(dnest.LeakageError, match=message):
        plan(**given)


@pytest.mark.parametrize(
    ("given", "fits"),
    [
        ({"param_grid": {"alpha": range(10**9), "tol": range(10**9)}}, 30 * 10**18),
        ({"repeats": 10**12, "final": False}, 50 * 10**12),
        ({"outer": ms.LeavePOut(15), "final": False}, 10 * 155_117_520),
    ],
)
def test_a_plan_too_large_ever_to_build_is_refused_by_counting(given, fits):
    with pytest.raises(dnest.InputError, match=f"has {fits:,} fits.*5,000,000.*max_fits"):
        plan(**given)


def test_the_limit_on_fits_can_be_moved():
    assert plan(max_fits=60).counts["fit"] == 50
    with pytest.raises(dnest.InputError, match="60 fits"):
        plan(max_fits=59)

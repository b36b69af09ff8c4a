"""A small study for each choice that is nested beside the grid."""

import numpy as np
from scipy.stats import loguniform, randint
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dnest


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


ALPHAS = {"model__alpha": [0.1, 10, 100, 1000]}
TREES = {"model__max_depth": randint(1, 6), "model__ccp_alpha": loguniform(1e-4, 0.1)}
CHOICES = {
    "random": (scaled(DecisionTreeClassifier()), dnest.RandomSearch(TREES, 3), {}),
    "halving rows": (
        scaled(RidgeClassifier()),
        dnest.HalvingSearch(ALPHAS, factor=2, min_resources=8),
        {"scoring": "roc_auc"},
    ),
    "halving trees": (
        GradientBoostingClassifier(n_estimators=4),
        dnest.HalvingSearch({"max_depth": [1, 2, 3]}, factor=2, resource="n_estimators"),
        {"scoring": "log_loss"},
    ),
    "bayes": (
        scaled(DecisionTreeClassifier()),
        dnest.BayesSearch(TREES, 5, n_initial=2),
        {"scoring": "brier"},
    ),
    "threshold": (scaled(RidgeClassifier()), ALPHAS, {"scoring": "roc_auc", "threshold": "f1"}),
    "calibration": (
        scaled(RidgeClassifier()),
        ALPHAS,
        {"scoring": ["roc_auc", "brier"], "calibration": "isotonic"},
    ),
    "everything": (
        scaled(LogisticRegression()),
        dnest.HalvingSearch({"model__fit_intercept": [True, False]}, factor=2, min_resources=8),
        {"calibration": "sigmoid", "threshold": [[0, 1], [3, 0]], "importance": 2},
    ),
    "early stopping": (
        scaled(HistGradientBoostingClassifier(max_iter=6, n_iter_no_change=1, min_samples_leaf=4)),
        {"model__learning_rate": [0.3, 1]},
        {"early_stopping": 0.25, "scoring": "log_loss"},
    ),
}


def study(name, **more):
    estimator, search, options = CHOICES[name]
    return dnest.NestedCV(estimator, search, **{"outer": 3, "inner": 2} | options | more)


def data():
    X, y = make_classification(90, 5, flip_y=0.15, random_state=0)
    return X, y, np.arange(90) // 3

"""Fake estimators, small data sets and plain computations that results are compared with."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import PredefinedSplit

import dnest


def run(estimator, grid, X, y, per_row=None, **options):
    options = {"outer": 3, "inner": 2, "final": False} | options
    return dnest.NestedCV(estimator, grid, **options).run(X, y, scheduler="sync", **per_row or {})


def regression(n=48, targets=None, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    y = X @ rng.normal(size=(4, targets or 1)) + rng.normal(size=(n, targets or 1))
    return X, y if targets else y[:, 0]


def classification(n=48, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % (classes + 1) % classes)  # class 0 is the largest
    return rng.normal(size=(n, 4)) + np.eye(4)[y], y


def uneven_weights(n):
    return np.random.default_rng(7).uniform(0.2, 3, n)


def row_numbers(n):
    return np.arange(n, dtype=float)[:, None]


class Scripted(RegressorMixin, BaseEstimator):
    """X holds row numbers. Predicts `script(name, training rows, rows to predict)`."""

    def __init__(self, script=None, name=None):
        self.script = script
        self.name = name

    def fit(self, X, y, sample_weight=None):
        self.rows_ = X[:, 0].astype(int)
        return self

    def predict(self, X):
        return np.asarray(self.script(self.name, self.rows_, X[:, 0].astype(int)), dtype=float)


class ScriptedClassifier(ClassifierMixin, Scripted):
    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return super().fit(X, y)

    def predict(self, X):
        return super().predict(X).astype(int)


def splits_seen(y, per_row=None, kind=Scripted, **options):
    """The (train, test) rows that estimators really got: outer, inner by outer fold, final."""
    seen = []

    def remember(model, X, y):
        seen.append((model.rows_, X[:, 0].astype(int)))
        return len(seen) - 1  # the score says which call this was

    def at(scores):
        return [seen[round(score)] for score in scores]

    model = kind(lambda name, train, test: np.zeros(len(test)))
    result = run(model, [{}], row_numbers(len(y)), y, per_row, scoring=remember, **options)
    inner = [at(scores) for _, scores in result.inner.groupby(["repeat", "fold"]).score]
    reported = {round(score) for score in [*result.inner.score, *result.folds.score]}
    return at(result.folds.score), inner, at(set(range(len(seen))) - reported)


def choose_among(fold_losses, sizes=None, weights=None, grid=None, **options):
    """One outer fold whose inner MSEs are `fold_losses[name]`, on inner folds of these sizes."""
    n_folds = len(next(iter(fold_losses.values())))
    folds = np.repeat(np.arange(n_folds), sizes or 4)
    n = len(folds)

    def script(name, train, test):
        return np.zeros(1) if test[0] == n else np.sqrt(fold_losses[name])[folds[test]]

    return run(
        Scripted(script),
        grid or {"name": list(fold_losses)},
        row_numbers(n + 1),
        np.zeros(n + 1),
        {} if weights is None else {"sample_weight": np.append(np.array(weights)[folds], 1)},
        outer=[(np.arange(n), [n])],
        inner=PredefinedSplit(folds),
        **options,
    )

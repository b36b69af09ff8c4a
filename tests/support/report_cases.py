"""Small finished runs for the tests of the report, its plots and its checks."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
from references import Scripted, classification, regression, row_numbers, run, uneven_weights
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ODD = ["</script><b>", "$x$", 'a"b', "_hidden", r"$\nope{$"]


@functools.cache
def numeric():
    X, y = regression(90)
    X = pd.DataFrame(X, columns=["age", "dose", "weight", "height"])
    grid = {"lasso__alpha": [1e-4, 0.01, 0.2, 10]}
    return run(make_pipeline(StandardScaler(), Lasso()), grid, X, y, final=True)


@functools.cache
def binary():
    """Weighted, and "ill" is the rarer class."""
    X, y = classification(120)
    labels, weights = np.array(["well", "ill"])[y], {"sample_weight": uneven_weights(120)}
    return run(LogisticRegression(), {"C": [0.01, 1]}, X, labels, weights, scoring="roc_auc")


class Named(LogisticRegression):
    def __init__(self, name=None):
        super().__init__()
        self.name = name


@functools.cache
def odd():
    """Odd text in the features, the classes, a parameter's values and the metric's name."""
    y = np.arange(100) % 5
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 5)) + 2 * np.eye(5)[y], columns=ODD)
    return run(Named(), {"name": ODD}, X, np.array(ODD)[y], scoring={"$m$<i>": "accuracy"})


class Dialled(Scripted):
    """Takes any parameters, and predicts so that its mse is `loss(**parameters)`."""

    def __init__(self, loss=None, **dials):
        self.loss, self.dials = loss, dials

    def get_params(self, deep=True):
        return {"loss": self.loss, **self.dials}

    def set_params(self, **dials):
        self.dials = self.dials | dials
        return self

    def predict(self, X):
        # The inner folds differ by a few percent, which gives the scores a standard error.
        return np.sqrt(self.loss(**self.dials) * (1 + 0.3 * np.sin(X[:, 0])))


def dialled(loss, grid, **options):
    names = {name: None for one in (grid if isinstance(grid, list) else [grid]) for name in one}
    return run(Dialled(loss, **names), grid, row_numbers(48), np.zeros(48), **options)


def told(result, **facts):
    return replace(result, record=replace(result.record, **facts))


def with_questions(result):
    """As after a permutation test with importances."""
    each = [("age", 0.5), ("dose", 2.0), ("weight", -0.1)]
    rows = [(0, k, name, size * (k + 1), 0.1) for k in range(3) for name, size in each]
    test = {"p_value": 0.01, "n_permutations": 99, "scheme": "within groups"}
    return replace(
        told(result, permutation_test=test),
        importance=pd.DataFrame(rows, columns=["repeat", "fold", "feature", "importance", "sd"]),
        null_scores=pd.DataFrame({"permutation": range(99), "score": np.linspace(3, 4, 99)}),
    )


def with_choices(result):
    facts = {"threshold_metric": "cost", "calibration": "sigmoid", "stops_early": True}
    result = told(result, **facts, stopping_share=0.2, final_threshold=0.375)
    return replace(result, folds=result.folds.assign(threshold=[0.125, 0.25, 0.5]))

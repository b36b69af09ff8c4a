"""The studies that are timed: for each model family a small and a large one, and variants."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble, linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import _safe_indexing

MSE = "neg_mean_squared_error"


@dataclass
class Penalized:
    """A study's model, in the terms of a specialist."""

    likelihood: str
    values: Any  # the grid, from the strongest penalty down
    kind: str  # the lasso's "alpha", its "C" or its "share" of the largest penalty; or "ridge"
    standardize: bool = False


@dataclass
class Study:
    estimator: Any
    grid: dict
    X: Any
    y: Any
    scoring: str = MSE
    weights: Any = None
    groups: Any = None
    aligned: bool = False
    penalized: Penalized | None = None
    by_command: bool = False

    def __post_init__(self):
        if type(self.estimator) is linear_model.Lasso and not self.penalized:
            self.penalized = Penalized("gaussian", self.grid["alpha"], "alpha")


def splitter(study):
    return KFold(5, shuffle=True, random_state=0) if study.groups is None else GroupKFold(5)


def take(values, rows):
    return None if values is None else _safe_indexing(values, rows)


def branches(study):
    """Training rows, inner splits of them and test rows: for each outer fold, then for all rows."""
    everything = np.arange(len(study.y))
    outer = list(splitter(study).split(everything, groups=study.groups))
    for train, test in outer + [(everything, None)] * (not study.aligned):
        inner = list(splitter(study).split(train, groups=take(study.groups, train)))
        if study.aligned:
            held = [np.isin(train, other) for _, other in outer if other is not test]
            inner = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]
        yield train, inner, test


STUDIES = {}


def study(family):
    def register(make):
        STUDIES[make.__name__] = family, make
        return make

    return register


def genotypes(n, p):
    """Markers coded 0/1/2 in correlated runs, and a trait that a tenth of them affect."""
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((p, n), dtype=np.float32)
    for marker in range(1, p):
        latent[marker] = 0.8 * latent[marker - 1] + 0.6 * latent[marker]
    X = np.ascontiguousarray((latent.T > -0.3).astype(np.int8) + (latent.T > 0.9))
    merit = X[:, ::10] @ rng.normal(size=len(range(0, p, 10)))
    return X, scale(merit) + rng.normal(size=n)


def table(n, p):
    """Correlated measurements, and a noisy linear score of some of them."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n, p))
    X += rng.standard_normal((n, 1)) * 0.7
    effects = rng.normal(size=p) * (np.arange(p) % 4 == 0)
    return X, scale(X @ effects) + rng.normal(size=n)


def curved(n, p):
    return datasets.make_friedman1(n, p, noise=1, random_state=0)


def expression(n, p):
    X, y = table(n, p)
    X[:, :40] += 0.8 * (y > 0)[:, None]
    return frame(X), (y > 0).astype(int)


def frame(X):
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])


def exposure(n):
    return np.random.default_rng(2).uniform(0.1, 1, n)


def families(n):
    return np.random.default_rng(3).integers(n // 10, size=n)


def penalties(X, y, n, lowest):
    """From the smallest lasso penalty that keeps no feature down to a share of it."""
    highest = np.abs((y - y.mean()) @ X).max() / len(y)
    return highest * np.geomspace(1, lowest, n)


@study("ridge")
def ridge_small():
    X, y = genotypes(400, 3000)
    return Study(linear_model.Ridge(), {"alpha": np.logspace(1, 5, 20)}, X.astype(float), y)


@study("ridge")
def ridge_large_grouped_frame():
    X, y = genotypes(1800, 10_000)
    grid = {"alpha": np.logspace(1, 5, 20)}
    return Study(linear_model.Ridge(), grid, frame(X), y, groups=families(1800))


@study("ridge")
def ridge_classifier_scaled():
    X, y = table(400, 2000)
    pipeline = make_pipeline(StandardScaler(), linear_model.RidgeClassifier())
    return Study(pipeline, {"ridgeclassifier__alpha": np.logspace(0, 5, 20)}, X, y > 0, "roc_auc")


@study("ridge")
def kernel_ridge_weighted():
    X, y = genotypes(600, 3000)
    grid = {"alpha": np.logspace(-2, 1, 10), "gamma": [1e-4, 3e-4, 1e-3]}
    return Study(KernelRidge(kernel="rbf"), grid, X, y, weights=exposure(600))


@study("wide lasso")
def lasso_wide_small():
    X, y = genotypes(600, 1300)
    return Study(linear_model.Lasso(), {"alpha": penalties(X, y, 50, 0.01)}, X.astype(float), y)


@study("wide lasso")
def lasso_wide_large_grouped():
    X, y = genotypes(800, 5000)
    grid = {"alpha": penalties(X, y, 50, 0.03)}
    return Study(linear_model.Lasso(), grid, X.astype(float), y, groups=families(800))


@study("wide lasso")
def elastic_net_wide_weighted_frame():
    X, y = genotypes(600, 1300)
    grid = {"alpha": 2 * penalties(X, y, 30, 0.01), "l1_ratio": [0.2, 0.5, 0.9]}
    return Study(linear_model.ElasticNet(), grid, frame(X), y, weights=exposure(600))


@study("tall lasso")
def lasso_tall_small_weighted():
    X, y = table(20_000, 100)
    grid = {"alpha": penalties(X, y, 50, 0.001)}
    return Study(linear_model.Lasso(), grid, X, y, weights=exposure(20_000))


@study("tall lasso")
def lasso_tall_large():
    X, y = table(200_000, 100)
    return Study(linear_model.Lasso(), {"alpha": penalties(X, y, 50, 0.001)}, X, y)


@study("screening")
def screening_frame():
    pipeline = make_pipeline(StandardScaler(), SelectKBest(), linear_model.LogisticRegression())
    grid = {"selectkbest__k": [10, 30, 100, 300], "logisticregression__C": [0.01, 0.1, 1]}
    return Study(pipeline, grid, *expression(100, 7000), "neg_log_loss")


@study("screening")
def pca_frame():
    pipeline = make_pipeline(PCA(random_state=0), SVC(kernel="linear"))
    grid = {"pca__n_components": [2, 5, 10, 20], "svc__C": [0.001, 0.01, 0.1]}
    return Study(pipeline, grid, *expression(100, 7000), "roc_auc")


@study("screening")
def pls_small_array():
    return Study(PLSRegression(), {"n_components": range(1, 16)}, *table(200, 2000))


@study("GLM")
def logistic_small():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = linear_model.LogisticRegression(max_iter=1000)
    return Study(model, {"C": np.logspace(-3, 2, 20)}, scale(X), y, "neg_log_loss")


@study("GLM")
def logistic_large_grouped():
    X, y = table(50_000, 100)
    grid = {"C": np.logspace(-5, 1, 20)}
    model = linear_model.LogisticRegression()
    return Study(model, grid, X, y > 0, "neg_log_loss", groups=families(50_000))


@study("GLM")
def logistic_multiclass():
    X, y = datasets.load_digits(return_X_y=True)
    model = linear_model.LogisticRegression(max_iter=1000)
    return Study(model, {"C": np.logspace(-3, 2, 10)}, X / 16, y, "neg_log_loss")


@study("GLM")
def poisson_weighted_frame():
    X, score = table(30_000, 40)
    years = exposure(30_000)
    rate = np.random.default_rng(4).poisson(years * np.exp(score / 3 - 1)) / years
    grid, scoring = {"alpha": np.logspace(-4, 0, 12)}, "neg_mean_poisson_deviance"
    return Study(linear_model.PoissonRegressor(), grid, frame(X), rate, scoring, years)


@study("SVM")
def svc_digits():
    X, y = datasets.load_digits(return_X_y=True)
    return Study(SVC(), {"C": [0.3, 1, 10, 100], "gamma": [1e-4, 1e-3, 3e-3]}, X, y, "accuracy")


@study("SVM")
def svr_wide_weighted():
    X, y = genotypes(500, 1300)
    grid = {"C": [0.3, 1, 3, 10], "gamma": [1e-4, 1e-3, 3e-3]}
    return Study(SVR(), grid, X.astype(float), y, weights=exposure(500))


@study("neighbours")
def neighbours_digits():
    X, y = datasets.load_digits(return_X_y=True)
    grid = {"n_neighbors": range(1, 31, 2), "weights": ["uniform", "distance"]}
    return Study(KNeighborsClassifier(), grid, X, y, "accuracy")


@study("neighbours")
def neighbours_large_frame():
    X, y = curved(8000, 20)
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
    return Study(pipeline, {"kneighborsregressor__n_neighbors": range(2, 42, 2)}, frame(X), y)


@study("forests")
def random_forest_small():
    X, y = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    grid = {"n_estimators": [25, 50, 100, 150, 200]}
    return Study(ensemble.RandomForestClassifier(random_state=0), grid, X, y, "neg_brier_score")


@study("forests")
def extra_trees_large_weighted():
    grid = {"n_estimators": [10, 20, 40, 60], "min_samples_leaf": [2, 10]}
    model = ensemble.ExtraTreesRegressor(random_state=0)
    return Study(model, grid, *curved(4000, 10), weights=exposure(4000))


@study("boosting")
def gradient_boosting_small():
    grid = {"n_estimators": [25, 50, 100, 150, 200], "max_depth": [1, 3]}
    model = ensemble.GradientBoostingRegressor(random_state=0)
    return Study(model, grid, *datasets.load_diabetes(return_X_y=True))


@study("boosting")
def hist_boosting_large_grouped():
    X, y = curved(10_000, 20)
    model = ensemble.HistGradientBoostingRegressor(random_state=0, max_leaf_nodes=15)
    return Study(model, {"max_iter": [25, 50, 100, 150, 200]}, frame(X), y, groups=families(10_000))


@study("boosting")
def xgboost_weighted():
    from xgboost import XGBRegressor

    model = XGBRegressor(random_state=0, max_depth=4, learning_rate=0.1)
    grid = {"n_estimators": [25, 50, 100, 150, 200]}
    return Study(model, grid, *curved(5000, 20), weights=exposure(5000))


class Stumps(RegressorMixin, BaseEstimator):
    """An estimator that dnest has never heard of, whose time goes partly to Python."""

    def __init__(self, rate=0.1, depth=1):
        self.rate = rate
        self.depth = depth

    def fit(self, X, y):
        self.trees_ = []
        for _ in range(30):
            tree = DecisionTreeRegressor(max_depth=self.depth, random_state=0).fit(X, y)
            y = y - self.rate * tree.predict(X)
            self.trees_.append(tree)
        return self

    def predict(self, X):
        return self.rate * sum(tree.predict(X) for tree in self.trees_)


@study("unknown")
def unknown_estimator():
    return Study(Stumps(), {"rate": [0.1, 0.2, 0.4], "depth": [1, 2, 3]}, *curved(1500, 10))


@study("unknown, aligned")
def unknown_estimator_aligned():
    grid = {"rate": [0.1, 0.2, 0.4], "depth": [1, 2, 3]}
    return Study(Stumps(), grid, *curved(1500, 10), aligned=True)


@study("iris")
def iris():
    grid = {"C": [1, 10, 100], "gamma": [0.01, 0.1]}
    return Study(SVC(), grid, *datasets.load_iris(return_X_y=True), "accuracy")

"""For each sweep, estimators and grids that it should serve; and awkward data to try them on."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, SelectPercentile, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import dnest

DIRECT = 1e-9


@dataclass
class Case:
    """`model` is swept over `grid`. On data named in `declines`, plain fits may take over."""

    model: object
    grid: dict
    tolerance: float = DIRECT
    declines: tuple = ()
    before: list = field(default_factory=list)
    after: list = field(default_factory=list)
    positive: bool = False

    @property
    def estimator(self):
        return Pipeline([*self.before, ("swept", self.model), *self.after])

    @property
    def param_grid(self):
        return {f"swept__{name}": values for name, values in self.grid.items()}

    def __repr__(self):
        return "+".join(type(step).__name__ for _, step in self.estimator.steps)


SCALE = [("scale", StandardScaler())]
RIDGE = [("model", linear_model.Ridge())]
ALPHAS = {"alpha": [0.03, 0.1, 0.3, 1, 3, 10, 100]}
FEW = {"alpha": [0.01, 0.1, 0.03, 5.0]}
TIGHT = {"tol": 1e-10, "max_iter": 20_000}
TREES = {"n_estimators": [4, 1, 2]}
KERNELS = {"C": [0.1, 3], "gamma": [0.02, "scale"], "kernel": ["rbf", "poly"]}
NEIGHBOURS = {"n_neighbors": [1, 4, 2, 7], "weights": ["uniform", "distance"]}
OFFSET = ("offset",)
SHARES = {"penalty": [0.02, 1.5, 0.2], "l1_ratio": [0, 0.5, 1]}
MIXED = {"penalty": [0.05, 0.4], "l1_ratio": [0, 0.8]}

CASES = [
    Case(linear_model.Ridge(), ALPHAS),
    Case(linear_model.Ridge(), FEW, before=SCALE),
    Case(
        linear_model.Ridge(fit_intercept=False, solver="cholesky"),
        ALPHAS,
        declines=("offset", "sparse"),
    ),
    Case(linear_model.RidgeClassifier(), ALPHAS),
    Case(linear_model.RidgeClassifier(class_weight="balanced"), FEW, before=SCALE),
    Case(KernelRidge(), {"alpha": [0.1, 2], "kernel": ["rbf", "linear", "poly"]}, declines=OFFSET),
    Case(linear_model.Lasso(**TIGHT), FEW, 1e-5),
    Case(linear_model.ElasticNet(**TIGHT), FEW | {"l1_ratio": [0.2, 1]}, 1e-5, before=SCALE),
    Case(linear_model.ElasticNet(fit_intercept=False, **TIGHT), FEW, 1e-5, declines=OFFSET),
    Case(linear_model.LogisticRegression(**TIGHT), {"C": [1, 0.01, 0.1]}, 1e-5, declines=OFFSET),
    Case(
        linear_model.LogisticRegression(class_weight="balanced", fit_intercept=False, **TIGHT),
        {"C": [1, 0.01]},
        1e-5,
        declines=OFFSET,
    ),
    Case(linear_model.PoissonRegressor(**TIGHT), FEW, 1e-5, OFFSET, positive=True),
    Case(linear_model.GammaRegressor(**TIGHT), FEW, 1e-5, OFFSET, positive=True),
    Case(linear_model.TweedieRegressor(power=1.4, **TIGHT), FEW, 1e-5, OFFSET, positive=True),
    Case(svm.SVC(tol=1e-8, class_weight="balanced"), KERNELS, 1e-5, ("offset", "zero weights")),
    Case(
        svm.SVR(tol=1e-8),
        KERNELS | {"C": [1], "epsilon": [0, 0.3]},
        1e-5,
        ("offset", "zero weights"),
    ),
    Case(dnest.RelativeElasticNet(tol=1e-10), SHARES, 1e-5, before=SCALE),
    Case(dnest.RelativeLogistic(tol=1e-9), MIXED, 1e-5),
    Case(dnest.RelativeTweedie(n_unpenalized=2), MIXED, 1e-5, before=SCALE, positive=True),
    Case(dnest.RelativeSVC(tol=1e-8), {"C": [0.1, 3], "gamma": [0.3, 1]}, 1e-5, OFFSET),
    Case(dnest.RelativeSVR(tol=1e-8), {"epsilon": [0, 0.3], "gamma": [0.3, 1]}, 1e-5, OFFSET),
    Case(neighbors.KNeighborsClassifier(), NEIGHBOURS),
    Case(neighbors.KNeighborsClassifier(algorithm="brute"), NEIGHBOURS),
    Case(neighbors.KNeighborsRegressor(p=1), NEIGHBOURS),
    Case(ensemble.RandomForestClassifier(class_weight="balanced_subsample"), TREES),
    Case(ensemble.ExtraTreesRegressor(max_features=0.5), TREES),
    Case(ensemble.GradientBoostingClassifier(subsample=0.8, max_depth=1), TREES),
    Case(ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=10), TREES),
    Case(
        ensemble.HistGradientBoostingClassifier(min_samples_leaf=9, max_depth=1),
        {"max_iter": [3, 1]},
    ),
    Case(
        ensemble.HistGradientBoostingRegressor(loss="poisson", min_samples_leaf=9),
        {"max_iter": [3, 1]},
        positive=True,
    ),
    Case(PLSRegression(), {"n_components": [3, 1, 2]}),
    Case(SelectKBest(f_regression), {"k": [1, 3, "all"]}, after=RIDGE),
    Case(SelectPercentile(f_regression), {"percentile": [20, 50]}, after=RIDGE),
    Case(PCA(whiten=True), {"n_components": [3, 1, 2]}, declines=("float32",), after=RIDGE),
]

try:
    import lightgbm
    import xgboost
except ImportError:
    pass
else:
    CASES += [
        Case(xgboost.XGBRegressor(subsample=0.8), TREES),
        Case(xgboost.XGBClassifier(max_depth=2), TREES, declines=("missing class",)),
        Case(lightgbm.LGBMRegressor(min_child_samples=5, verbose=-1), TREES),
        Case(lightgbm.LGBMClassifier(min_child_samples=5, verbose=-1), TREES),
    ]

AWKWARD = [
    "plain",
    "frame",
    "constant and duplicate columns",
    "offset",
    "float32",
    "ties",
    "zero weights",
    "weights",
    "missing class",
    "wide",
    "wide integers",
    "very wide",
    "sparse",
    "several targets",
    "missing value",
]


def awkward_data(name, case, classifies):
    """X, y and the weights or None. The first 90 rows are for tuning."""
    rng = np.random.default_rng(7)
    n, p = 100, {"wide": 110, "wide integers": 110, "very wide": 520}.get(name, 6)
    X = rng.normal(size=(n, p))
    signal = X[:, :3] @ [1, -0.7, 0.5] + rng.normal(size=n)
    y = np.exp(signal / 3) if case.positive else signal
    if classifies:
        y = np.digitize(signal, [0] if name in ("frame", "weights", "wide") else [-0.6, 0.6])
    weights = rng.uniform(0.2, 3, n) if "weights" in name or name == "wide" else None
    if name == "frame":
        X, y = pd.DataFrame(X, columns=list("abcdef")), pd.Series(y)
    elif name == "constant and duplicate columns":
        X[:, 3], X[:, 4], X[:, 5] = 0.1, X[:, 0], 0
    elif name == "offset":
        X += 1e5
    elif name == "float32":
        X = X.astype(np.float32)
    elif name in ("ties", "wide integers"):
        X = np.digitize(X, [-0.5, 0.5]).astype(np.int8)
    elif name == "zero weights":
        weights[::4] = 0
    elif name == "missing class" and classifies:
        y[y == 1], y[5] = 0, 1
    elif name == "sparse":
        X = sparse.csr_matrix(X * (X > 0))
    elif name == "several targets" and not classifies:
        y = np.column_stack([y, y[::-1]])
    elif name == "missing value":
        X[10, 1] = np.nan
    return X, y, weights

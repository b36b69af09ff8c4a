"""`run()` against `optimize=False` on seeded studies: `python differential.py [FIRST [STOP]]`.

A study is one swept family or preset with default settings, on data with a few awkward traits.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import dataclass
from importlib.util import find_spec
from unittest.mock import patch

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
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

import dnest
from dnest.sweeps import inputs

LIMIT = 0.01
SHAPES = [(40, 4), (150, 10), (400, 25), (70, 45), (50, 150), (90, 500)]
TRAITS = [
    "correlated",
    "spectra",
    "strong signal",  # which for classes means separable
    "no signal",
    "ties",
    "duplicate columns",
    "float32",
    "unscaled",
    "heavy weights",
    "frame",
]
METRICS = {
    "numbers": ["mse", "mse", "mae", "r2"],
    "counts": ["poisson_deviance", "mse"],
    "amounts": ["gamma_deviance", "mse"],
    "classes": ["accuracy", "log_loss", "log_loss", "roc_auc", "brier", "f1_macro"],
}


def penalties(rng):
    """From coarse to fine, and often far below what the data can use."""
    return np.logspace(rng.choice([-6, -6, -4, -2]), rng.choice([0, 1, 3]), rng.choice([3, 5, 9]))


def strengths(rng):
    return 1 / penalties(rng)[::-1]


def few_strengths(rng):
    return [1e-6, 1e-3, 1, 100][rng.integers(3) :]


def gammas(rng):
    return [1e-6, 1e-2, "scale"][rng.integers(2) :]


TREES = {"n_estimators": [2, 5, 8]}
NEIGHBOURS = {"n_neighbors": [1, 2, 4, 7], "weights": ["uniform", "distance"]}
ALPHA = {"alpha": penalties}
# The kind of target, the steps, and the grid of the first step. Paths are listed more than once,
# since they are the ones that can stray.
FAMILIES = [
    ("numbers", [linear_model.Ridge()], ALPHA),
    ("classes", [linear_model.RidgeClassifier()], ALPHA),
    ("numbers", [KernelRidge()], ALPHA | {"kernel": ["linear", "rbf"]}),
    *[("numbers", [linear_model.Lasso()], ALPHA)] * 4,
    *[("numbers", [linear_model.ElasticNet()], ALPHA | {"l1_ratio": [0.5, 0.95]})] * 2,
    *[("classes", [linear_model.LogisticRegression()], {"C": strengths})] * 5,
    *[("counts", [linear_model.PoissonRegressor()], ALPHA)] * 2,
    ("amounts", [linear_model.GammaRegressor()], ALPHA),
    ("counts", [linear_model.TweedieRegressor(power=1.5)], ALPHA),
    *[("classes", [svm.SVC()], {"C": few_strengths, "gamma": gammas})] * 2,
    ("numbers", [svm.SVR()], {"C": few_strengths, "gamma": gammas}),
    ("classes", [neighbors.KNeighborsClassifier()], NEIGHBOURS),
    ("numbers", [neighbors.KNeighborsRegressor()], NEIGHBOURS),
    ("classes", [ensemble.RandomForestClassifier()], TREES),
    ("numbers", [ensemble.ExtraTreesRegressor()], TREES),
    ("classes", [ensemble.GradientBoostingClassifier()], TREES),
    ("numbers", [ensemble.HistGradientBoostingRegressor()], {"max_iter": [2, 5]}),
    ("numbers", [PLSRegression()], {"n_components": [1, 2, 4, 12]}),
    ("numbers", [SelectKBest(f_regression), linear_model.Ridge()], {"k": [1, 2, 4]}),
    ("classes", [SelectPercentile(), linear_model.LogisticRegression()], {"percentile": [30, 60]}),
    ("numbers", [PCA(), linear_model.Ridge()], {"n_components": [1, 2, 4]}),
]
if find_spec("xgboost") and find_spec("lightgbm"):
    from lightgbm import LGBMClassifier
    from xgboost import XGBRegressor

    FAMILIES += [
        ("numbers", [XGBRegressor()], TREES),
        ("classes", [LGBMClassifier(verbose=-1)], TREES),
    ]
# A seed always gives the same study, so these have the seeds from `LATER` on. Their X is sparse
# half of the time, and as often the sweeps repeat plain fits as if it were large.
LATER = 10_000
LASSO_LOGISTIC = linear_model.LogisticRegression(l1_ratio=1, solver="liblinear")
RELATIVE = {
    "penalty": lambda rng: np.geomspace(1, rng.choice([1e-2, 1e-4]), 6),
    "l1_ratio": [0, 0.5, 1],
}
LATER_FAMILIES = [
    *[("numbers", [linear_model.Ridge()], ALPHA)] * 2,
    ("classes", [linear_model.RidgeClassifier()], ALPHA),
    *[("numbers", [linear_model.Lasso()], ALPHA)] * 3,
    ("numbers", [linear_model.ElasticNet()], ALPHA | {"l1_ratio": [0.5, 0.95]}),
    ("classes", [linear_model.LogisticRegression()], {"C": strengths}),
    *[("two classes", [LASSO_LOGISTIC], {"C": strengths})] * 3,
    ("classes", [linear_model.LogisticRegression(l1_ratio=1, solver="saga")], {"C": strengths}),
    (
        "classes",
        [linear_model.LogisticRegression(l1_ratio=0.5, solver="saga", max_iter=1000)],
        {"C": lambda rng: np.logspace(-3, 1, 7)},
    ),
    ("counts", [linear_model.PoissonRegressor()], ALPHA),
    ("numbers", [dnest.RelativeElasticNet(n_unpenalized=2)], RELATIVE),
    ("classes", [dnest.RelativeLogistic(n_unpenalized=2)], RELATIVE),
    ("amounts", [dnest.RelativeTweedie(power=2)], RELATIVE),
]
PRESETS = ["ridge", "lasso", "elastic_net"] * 2 + ["svm", "neighbours", "forest", "boosting"]
TASKS = {"numbers": "regression", "classes": "classification", "counts": "counts"}


def features(rng, traits):
    n, p = SHAPES[rng.integers(len(SHAPES))]
    X = rng.normal(size=(n, p))
    if "correlated" in traits:
        X = (X + 1.5 * rng.normal(size=(n, 1))) / 1.8
    if "spectra" in traits:
        X = X.cumsum(axis=1) / np.sqrt(np.arange(1, p + 1))
    if "ties" in traits:
        X = np.digitize(X, [-0.5, 0.5]).astype(float)
    if "duplicate columns" in traits:
        X[:, -(p // 4) :] = X[:, : p // 4]
    return X


def target(rng, X, kind, traits):
    n, p = X.shape
    causal = np.arange(min(p, 10)) if rng.random() < 0.5 else rng.choice(p, max(2, p // 10))
    signal = X[:, causal] @ rng.normal(size=len(causal))
    signal = (signal - signal.mean()) / signal.std() * ("no signal" not in traits)
    noise = 0.05 if "strong signal" in traits else 0.6
    latent = signal + noise * rng.normal(size=n)
    if kind.endswith("classes"):
        cuts = [[0.5], [0.75], [0.33, 0.66]][rng.integers(3 if kind == "classes" else 2)]
        return np.digitize(latent, np.quantile(latent, cuts))
    if kind == "counts":
        return rng.poisson(np.exp(signal / 1.5 + rng.choice([0, 3]))).astype(float)
    return np.exp(latent) if kind == "amounts" else latent * rng.choice([1, 3, 100])


@dataclass
class Study:
    family: str
    description: str
    plan: dnest.Plan


def study(seed):
    rng = np.random.default_rng(seed)
    traits = rng.choice(TRAITS, rng.integers(4), replace=False).tolist()
    families, presets = (FAMILIES, PRESETS) if seed < LATER else (LATER_FAMILIES, [])
    X, turn = features(rng, traits), seed % (len(families) + len(presets))
    is_sparse = seed >= LATER and rng.random() < 0.5
    if is_sparse:
        X, traits = X * (X > 0.5), [trait for trait in traits if trait != "frame"]
    if turn < len(families):
        kind, steps, grid = families[turn]
        family = type(steps[0]).__name__
        scaler = [("scale", StandardScaler(with_mean=not is_sparse))] if rng.random() < 0.5 else []
        model = Pipeline([*scaler, *zip(("tuned", "last"), steps, strict=False)])
        grid = {f"tuned__{k}": v(rng) if callable(v) else v for k, v in grid.items()}
        ends = {"tuned__alpha": "high", "tuned__C": "low"}
        simplicity = {name: end for name, end in ends.items() if name in grid}
    else:
        name = PRESETS[turn - len(FAMILIES)]
        kind = rng.choice(list(TASKS)[: 2 if name in ("svm", "neighbours") else 3])
        family, simplicity = f"the preset {name}", dnest.preset_simplicity
        model, grid = dnest.preset(name, X, TASKS[kind])
        # A part of each grid, since the plain fits of a whole one would take minutes.
        grid = {k: v[rng.integers(3) :: 4] if len(v) > 20 else v[:2] for k, v in grid.items()}
        grid |= {k: [4, 8] for k in ("model__n_estimators", "model__max_iter") if k in grid}
    y = target(rng, X, kind, traits)
    kind = kind.removeprefix("two ")
    if "unscaled" in traits:
        X = (X + rng.normal(size=X.shape[1])) * 10 ** rng.uniform(-2, 2.5, X.shape[1])
    X = X.astype(np.float32) if "float32" in traits else X
    weights = rng.lognormal(0, 1.5, len(y)) if "heavy weights" in traits else None

    metric, options = str(rng.choice(METRICS[kind])), {}
    n_classes = len(set(y)) if kind == "classes" else 0
    if metric in ("log_loss", "brier") and not hasattr(model, "predict_proba"):
        metric = "roc_auc"
    if metric == "roc_auc" and n_classes > 2:
        metric = "accuracy"
    if simplicity and rng.random() < 0.2:
        options["rule"] = dnest.OneSE(simplicity)
    if n_classes == 2 and metric in ("accuracy", "f1_macro") and rng.random() < 0.3:
        options["threshold"] = True
    cv = dnest.NestedCV(
        model,
        grid,
        outer=3,
        inner=3,
        scoring=metric,
        final=False,
        seed=seed,
        weigh_fits=has_fit_parameter(model[-1], "sample_weight"),
        **options,
    )
    facts = [f"{X.shape[0]} × {X.shape[1]}", kind, metric, *traits, *options]
    if is_sparse:
        X, facts = sparse.csr_matrix(X), [*facts, "sparse"]
    X = pd.DataFrame(X).add_prefix("x") if "frame" in traits else X
    return Study(family, ", ".join(facts), cv.plan(X, y, sample_weight=weights))


@dataclass
class Outcome:
    seed: int
    family: str
    description: str
    changed: int  # outer folds with another winner
    difference: float  # of the estimates, relatively


def compare(seed):
    least = 0 if seed >= LATER and seed % 2 else inputs._LEAST_CELLS
    with warnings.catch_warnings(action="ignore"), patch.object(inputs, "_LEAST_CELLS", least):
        made = study(seed)
        swept, plain = (attempt(made.plan, optimize) for optimize in (True, False))
    if swept is None or plain is None:
        changed, difference = 0, 0.0 if swept is plain else np.inf
    else:
        changed = int((swept.folds.candidate != plain.folds.candidate).sum())
        difference = abs(swept.estimate - plain.estimate) / (abs(plain.estimate) or 1)
    return Outcome(seed, made.family, made.description, changed, difference)


def attempt(plan, optimize):
    try:
        return plan.run(scheduler="sync", optimize=optimize)
    except dnest.FitError:  # as when every candidate's predictions overflow
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("stop", type=int, nargs="?", default=2000)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    run = Parallel(arguments.jobs, return_as="generator")
    families = defaultdict(list)
    for one in run(map(delayed(compare), range(arguments.first, arguments.stop))):
        families[one.family].append(one)
        if one.changed or one.difference > LIMIT:
            print(one, flush=True)
    families["All"] = [one for outcomes in families.values() for one in outcomes]
    print("\n| Family | Studies | With a changed winner | Largest difference in the estimate |")
    print("|---|--:|--:|--:|")
    for family, outcomes in families.items():
        changed = sum(one.changed > 0 for one in outcomes)
        largest = max(one.difference for one in outcomes)
        print(f"| {family} | {len(outcomes)} | {changed} | {largest:.0e} |")
    return int(largest > LIMIT)


if __name__ == "__main__":
    raise SystemExit(main())

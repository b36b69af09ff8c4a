"""How often `compare` finds a difference between two procedures that are equally good.

Each is given its own ten features, which are alike by construction. The number of data sets for
each setting is the first argument.
"""

import sys

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor

import dnest

N = 120
PENALTIES = {"alpha": [1, 30, 1000]}
SETTINGS = {
    "ridge, mse": (Ridge(), PENALTIES, "mse", False),
    "ridge, mse, unequal groups": (Ridge(), PENALTIES, "mse", True),
    "ridge, pearson_r": (Ridge(), PENALTIES, "pearson_r", False),
    "ridge, accuracy": (RidgeClassifier(), PENALTIES, "accuracy", False),
    "ridge, roc_auc": (RidgeClassifier(), PENALTIES, "roc_auc", False),
    "tree, mse": (DecisionTreeRegressor(), {"max_depth": [1, 3]}, "mse", False),
}


def p_value(seed, model, grid, metric, grouped):
    rng = np.random.default_rng(seed)
    X, noise, groups = rng.normal(size=(N, 20)), rng.normal(size=N), None
    if grouped:
        groups = rng.choice(30, N, p=rng.dirichlet(np.full(30, 2.0)))
        X = 0.5 * X + rng.normal(size=(30, 20))[groups]
        noise = 0.5 * noise + rng.normal(size=30)[groups]
    y = 0.5 * (X[:, 0] + X[:, 10]) + noise
    y = y > 0 if isinstance(model, RidgeClassifier) else y
    cv = dnest.NestedCV(model, grid, scoring=metric, inner=3, final=False, seed=seed)
    runs = [cv.run(half, y, groups=groups, scheduler="sync") for half in np.hsplit(X, 2)]
    return dnest.compare(runs, same_features=False).p_value[0]


if __name__ == "__main__":
    n = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for name, setting in SETTINGS.items():
        rate = np.mean([p_value(seed, *setting) < 0.05 for seed in range(n)])
        print(f"{name}: {rate:.1%} of {n} rejected at the 5% level", flush=True)

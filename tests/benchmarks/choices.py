"""The permutation test beside scikit-learn's, and halving beside the full grid.

python tests/benchmarks/choices.py [permutations] [halving]
"""

import sys
import time

import numpy as np
from sklearn.datasets import make_friedman1, make_regression
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dnest

FOLDS = KFold(5, shuffle=True, random_state=0)
PERMUTATIONS = 200


def timed(function, *args, **options):
    start = time.perf_counter()
    return function(*args, **options), time.perf_counter() - start


def permutations():
    print("| Study | dnest | scikit-learn | Gain | p-values |\n|---|---|---|---|---|")
    for name, model, parameter, shape in [
        ("Ridge, 100 × 20", Ridge(), "alpha", (100, 20)),
        (
            "Scaled ridge, 200 × 1,000",
            make_pipeline(StandardScaler(), Ridge()),
            "ridge__alpha",
            (200, 1000),
        ),
    ]:
        X, y = make_regression(*shape, n_informative=5, noise=300, random_state=0)
        grid = {parameter: np.logspace(-1, 4, 10)}
        cv = dnest.NestedCV(model, grid, outer=FOLDS, inner=FOLDS, scoring="r2", pooling="folds")
        ours, seconds = timed(dnest.permutation_test, cv, X, y, n_permutations=PERMUTATIONS)
        options = {"cv": FOLDS, "n_permutations": PERMUTATIONS, "n_jobs": -1}
        search = GridSearchCV(model, grid, cv=FOLDS)
        (score, _, p_value), theirs = timed(permutation_test_score, search, X, y, **options)
        assert np.isclose(score, ours.estimate)
        print(
            f"| {name} | {seconds:.1f} s | {theirs:.0f} s | {theirs / seconds:.0f}× | "
            f"{ours.p_value:.3f}, {p_value:.3f} |"
        )


def halving():
    X, y = make_friedman1(2000, 10, noise=1, random_state=0)
    shared = {"learning_rate": [0.05, 0.1, 0.2], "min_samples_leaf": [5, 20, 50]}
    print("| Model | Search | Time | Gain | RMSE (interval) |\n|---|---|---|---|---|")
    for model, sizes, trees in [
        (GradientBoostingRegressor(n_estimators=81), {"max_depth": [2, 3, 4]}, "n_estimators"),
        (HistGradientBoostingRegressor(max_iter=135), {"max_leaf_nodes": [4, 8, 16]}, "max_iter"),
    ]:
        grid, full = shared | sizes, None
        for name, search in {
            "The full grid": grid,
            "Halving over rows": dnest.HalvingSearch(grid),
            "Halving over trees": dnest.HalvingSearch(grid, resource=trees),
        }.items():
            result, seconds = timed(dnest.NestedCV(model, search, scoring="rmse").run, X, y)
            full, (low, high) = full or seconds, result.interval
            print(
                f"| {type(model).__name__} | {name} | {seconds:.1f} s | {full / seconds:.1f}× | "
                f"{result.estimate:.3f} ({low:.3f} to {high:.3f}) |"
            )


if __name__ == "__main__":
    for benchmark in sys.argv[1:] or ["permutations", "halving"]:
        {"permutations": permutations, "halving": halving}[benchmark]()

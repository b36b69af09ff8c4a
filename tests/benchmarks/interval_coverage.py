"""Coverage and width of the 95% interval, as Markdown: `python interval_coverage.py [CASE ...]`.

The target is the score of the tuning procedure, averaged over training sets. It is measured
without dnest's metrics: in each data set, one fold's winner is refitted and scored on fresh rows.
"""

import argparse
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from populations import Population
from sklearn import metrics as sk
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dnest

FOLDS, FRESH_ROWS = 5, 3000
REFERENCES = {
    "mse": sk.mean_squared_error,
    "r2": sk.r2_score,
    "poisson_deviance": sk.mean_poisson_deviance,
    "accuracy": sk.accuracy_score,
    "log_loss": sk.log_loss,
    "roc_auc": sk.roc_auc_score,
    "f1": sk.f1_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
}
OF_LABELS = ["accuracy", "roc_auc", "f1", "balanced_accuracy"]
# An estimator, its grid, and the metrics, of which the first selects.
RIDGE = Ridge(), {"alpha": [1, 10, 100, 1000]}, ["mse", "r2"]
POISSON = PoissonRegressor(), {"alpha": [0.01, 0.1, 1]}, ["poisson_deviance"]
LOGISTIC = LogisticRegression(), {"C": [0.03, 0.3, 3]}, ["log_loss", *OF_LABELS]
TREE = DecisionTreeRegressor(min_samples_leaf=5, random_state=0), {"max_depth": [2, 5]}, RIDGE[2]
CLASS_TREE = DecisionTreeClassifier(min_samples_leaf=5, random_state=0), TREE[1], OF_LABELS


@dataclass(frozen=True)
class Case:
    procedure: tuple
    units: int
    population: Population
    repeats: int = 1


def binary(signal=1.5, **more):
    return Population("binary", signal=signal, **more)


CLAIMS = Population("poisson", signal=0.5, intercept=-2.3, weight_sd=1.5)
CASES = {
    "Ridge, 60 rows": Case(RIDGE, 60, Population()),
    "Ridge, 1,000 rows": Case(RIDGE, 1000, Population()),
    "Ridge, 100 rows, 200 features": Case(RIDGE, 100, Population(features=200, signal=2)),
    "Ridge, 100 rows, no signal": Case(RIDGE, 100, Population(signal=0)),
    "Ridge, 100 rows, heavy-tailed noise": Case(RIDGE, 100, Population("t5")),
    "Ridge, 100 rows, 3 repeats": Case(RIDGE, 100, Population(), repeats=3),
    "Ridge, 200 weighted rows": Case(RIDGE, 200, Population(weight_sd=1)),
    "Ridge, 200 rows, a few with most of the weight": Case(RIDGE, 200, Population(weight_sd=2)),
    "Ridge, 40 unequal groups": Case(RIDGE, 40, Population(group_size=8)),
    "Ridge, 20 unequal groups": Case(RIDGE, 20, Population(group_size=10)),
    "Ridge, 12 unequal groups": Case(RIDGE, 12, Population(group_size=15)),
    "Regression tree, 60 rows": Case(TREE, 60, Population()),
    "Regression tree, 500 rows": Case(TREE, 500, Population()),
    "Poisson, 300 rows, heavy-tailed exposure": Case(POISSON, 300, CLAIMS),
    "Poisson, 1,000 rows, heavy-tailed exposure": Case(POISSON, 1000, CLAIMS),
    "Logistic, 60 rows": Case(LOGISTIC, 60, binary()),
    "Logistic, 1,000 rows": Case(LOGISTIC, 1000, binary()),
    "Logistic, 100 rows, no signal": Case(LOGISTIC, 100, binary(0)),
    "Logistic, 60 rows, strong signal": Case(LOGISTIC, 60, binary(8)),
    "Logistic, 200 weighted rows": Case(LOGISTIC, 200, binary(weight_sd=1)),
    "Logistic, 40 unequal groups": Case(LOGISTIC, 40, binary(group_size=8)),
    "Logistic, 20 unequal groups": Case(LOGISTIC, 20, binary(group_size=10)),
    "Logistic, 12 unequal groups": Case(LOGISTIC, 12, binary(group_size=15)),
    "Logistic, 200 rows, 6% positive": Case(LOGISTIC, 200, binary(intercept=-3.65)),
    "Logistic, 1,000 rows, 3% positive": Case(LOGISTIC, 1000, binary(intercept=-4.45)),
    "Classification tree, 60 rows": Case(CLASS_TREE, 60, binary()),
    "Classification tree, 500 rows": Case(CLASS_TREE, 500, binary()),
    "Classification tree, 100 rows, 3 repeats": Case(CLASS_TREE, 100, binary(), repeats=3),
}


def runs(name, sets, seed):
    """Yields the result, the data and the fresh scores of each data set that dnest accepts."""
    case = CASES[name]
    estimator, grid, scoring = case.procedure
    options = {"outer": FOLDS, "inner": 3, "repeats": case.repeats, "final": False}
    for number in range(sets):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode()), number])
        X, y, per_row = data = case.population.draw(rng, case.units)
        cv = dnest.NestedCV(estimator, grid, scoring=scoring, seed=number, **options)
        try:
            result = cv.run(X, y, **per_row, scheduler="sync", progress=False)
        except dnest.InputError:  # too few rows of a class for the folds
            continue
        yield result, data, fresh_scores(case, result, data, number % FOLDS, rng)


def fresh_scores(case, result, data, fold, rng):
    (estimator, _, scoring), (X, y, per_row) = case.procedure, data
    held = result.predictions
    train = held.row[(held.repeat == 0) & (held.fold != fold)].to_numpy()
    weights = per_row["sample_weight"][train] if "sample_weight" in per_row else None
    model = clone(estimator).set_params(**result.folds.params[fold])
    model.fit(X[train], y[train], sample_weight=weights)
    X, y, per_row = case.population.draw(rng, FRESH_ROWS // (case.population.group_size or 1))
    return {
        name: REFERENCES[name](
            y,
            model.predict_proba(X)[:, 1] if name in ("log_loss", "roc_auc") else model.predict(X),
            sample_weight=per_row.get("sample_weight"),
        )
        for name in scoring
    }


def summarize(table):
    """Of one metric, with a row for each data set: coverage and median width, ours and naive."""
    target = table.fresh.mean()
    naive = 1.96 * table.fold_sd / np.sqrt(FOLDS)
    ends = (table.low, table.high), (table.fold_mean - naive, table.fold_mean + naive)
    return [
        f"{100 * ((low <= target) & (target <= high)).mean():.1f} ({(high - low).median():.2f})"
        for low, high in ends
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of names; by default all")
    parser.add_argument("--sets", type=int, default=800, help="data sets for each case")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print("| Case | Metric | Sets | dnest, % (width) | Naive, % (width) |")
    print("|---" * 5 + "|")
    for name in CASES:
        if args.cases and not any(part in name for part in args.cases):
            continue
        each = runs(name, args.sets, args.seed)
        tables = [result.metrics.assign(fresh=pd.Series(fresh)) for result, _, fresh in each]
        for metric, table in pd.concat(tables).groupby("metric", sort=False):
            cells = name, metric, str(len(table)), *summarize(table)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""How often the tests reject a true null at 5%, as Markdown: `python null_rates.py [CASE ...]`."""

import argparse
import zlib
from functools import partial

import numpy as np
from populations import Population
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor

import dnest

RUN = {"scheduler": "sync", "progress": False}
RIDGE = Ridge(), {"alpha": [1, 100]}, "mse"
TREE = DecisionTreeRegressor(min_samples_leaf=5), {"max_depth": [2, 5]}, "mse"
LOGISTIC = LogisticRegression(), {"C": [0.1, 1]}, "roc_auc"
# The fewest that can reach 5%. Under the null, they reach it exactly 1 time in 20.
PERMUTATIONS = 19


def compare(procedure, units, population, rng, seed):
    """Two runs on different features that are equally informative, so their risks are equal."""
    estimator, grid, scoring = procedure
    X, y, per_row = population.draw(rng, units)
    cv = dnest.NestedCV(estimator, grid, scoring=scoring, inner=2, final=False, seed=seed)
    # Each has two of the features with signal to itself, and one that the other has too.
    runs = [cv.run(X[:, own], y, **per_row, **RUN) for own in ([0, 1, 4, 5, 6], [2, 3, 4, 7, 8])]
    return dnest.compare(*runs, same_features=False).p_value[0]


def permute(within, between, rng, seed):
    """y is unrelated to X. `within` and `between` are its sds inside and across 24 groups."""
    if between:
        X, _, per_row = Population(group_size=4).draw(rng, 24)
        y = between * rng.normal(size=24)[per_row["groups"]] + within * rng.normal(size=len(X))
    else:
        X, y, per_row = Population(signal=0).draw(rng, 60)
    cv = dnest.NestedCV(*RIDGE[:2], outer=3, inner=2, final=False, seed=seed)
    return dnest.permutation_test(cv, X, y, n_permutations=PERMUTATIONS, **per_row, **RUN).p_value


def permute_by_patient(rng, seed):
    """X is noise, but cases tend to have more visits than controls."""
    ill = rng.permutation(40) % 2
    groups = np.repeat(np.arange(40), 1 + rng.poisson(1 + 2 * ill))
    X = rng.normal(size=(40, 5))[groups] + rng.normal(size=(len(groups), 5))
    cv = dnest.NestedCV(RidgeClassifier(), [{}], outer=3, inner=2, final=False, seed=seed)
    options = {"groups": groups, "n_permutations": PERMUTATIONS, **RUN}
    return dnest.permutation_test(cv, X, ill[groups], **options).p_value


def permute_in_balanced_folds(rng, seed):
    X, y, _ = Population(signal=0).draw(rng, 60)
    cv = dnest.NestedCV(*RIDGE[:2], inner=2, final=False, seed=seed)
    options = {"fold_ids": y.argsort().argsort() % 5, "n_permutations": PERMUTATIONS, **RUN}
    return dnest.permutation_test(cv, X, y, **options).p_value


CASES = {
    "compare: ridge, MSE, 100 rows": partial(compare, RIDGE, 100, Population()),
    "compare: tree, MSE, 100 rows": partial(compare, TREE, 100, Population()),
    "compare: ridge, MSE, 40 unequal groups": partial(compare, RIDGE, 40, Population(group_size=8)),
    "compare: ridge, MSE, 12 unequal groups": partial(
        compare, RIDGE, 12, Population(group_size=15)
    ),
    "compare: logistic, AUC, 100 rows": partial(compare, LOGISTIC, 100, Population("binary")),
    "compare: logistic, AUC, 12 unequal groups": partial(
        compare, LOGISTIC, 12, Population("binary", group_size=15)
    ),
    "compare: logistic, AUC, 200 rows, 6% positive": partial(
        compare, LOGISTIC, 200, Population("binary", signal=1.5, intercept=-3.65)
    ),
    "permutation_test: 60 rows": partial(permute, 1, 0),
    "permutation_test: y constant within groups": partial(permute, 0, 1),
    "permutation_test: y varies within groups, with group effects": partial(permute, 1, 1),
    "permutation_test: accuracy, cases in larger groups than controls": permute_by_patient,
    "permutation_test: fold_ids that were balanced on y": permute_in_balanced_folds,
}


def p_values(name, sets, seed):
    for number in range(sets):
        try:
            yield CASES[name](
                np.random.default_rng([seed, zlib.crc32(name.encode()), number]), number
            )
        except dnest.InputError:  # too few rows of a class for the folds
            continue


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of names; by default all")
    parser.add_argument("--sets", type=int, default=400, help="data sets for each case")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print("| Case | Sets | Rejects, % |\n|---|---|---|")
    for name in CASES:
        if not args.cases or any(part in name for part in args.cases):
            found = np.fromiter(p_values(name, args.sets, args.seed), float)
            print(f"| {name} | {len(found)} | {100 * (found <= 0.05).mean():.1f} |", flush=True)


if __name__ == "__main__":
    main()

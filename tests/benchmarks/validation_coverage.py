"""How often the intervals of `validate` cover a fixed model's true value.

    python tests/benchmarks/validation_coverage.py [--trials 400]

The true value is the model's score on 400,000 rows.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import dnest

RISKS = ["roc_auc", "log_loss", "brier", "accuracy", "recall"]


def draw(rng, kind, n, group_size=1):
    """Rows of a group share a part of their features and of their outcome."""
    groups = np.arange(n) // group_size
    shared = rng.normal(size=(groups[-1] + 1, 4))[groups]
    X = (rng.normal(size=(n, 3)) + shared[:, :3]) / np.sqrt(2)
    signal = X @ [1, 0.7, 0] + 0.7 * shared[:, 3]
    if kind == "risks":
        y = (rng.random(n) < expit(signal - 1.2)).astype(int)
    else:
        y = rng.poisson(np.exp(signal / 2 - 1)) if kind == "counts" else signal + rng.normal(size=n)
    return {"X": X, "y": y, "groups": groups if group_size > 1 else None}


CASES = {
    "Risks, 100 rows": ("risks", LogisticRegression(), RISKS, 100, 1),
    "Risks, 500 rows": ("risks", LogisticRegression(), RISKS, 500, 1),
    "Risks, 40 groups of 10": ("risks", LogisticRegression(), RISKS, 400, 10),
    "Counts, 500 rows": ("counts", PoissonRegressor(alpha=0), ["poisson_deviance"], 500, 1),
    "Numbers, 100 rows": ("numbers", Ridge(), ["mse", "r2", "pearson_r"], 100, 1),
}


def figures(result, data):
    validation = result.validate(**data)
    return pd.concat([validation.metrics, validation.calibration])


def coverage(kind, model, scoring, n, group_size, trials):
    rng = np.random.default_rng(0)
    cv = dnest.NestedCV(model, [{}], scoring=scoring)
    result = cv.run(**draw(rng, kind, 200), scheduler="sync")
    truth = figures(result, draw(rng, kind, 400_000)).estimate
    found = (figures(result, draw(rng, kind, n, group_size)) for _ in range(trials))
    return sum((one.low <= truth) & (truth <= one.high) for one in found) / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    for name, case in CASES.items():
        shares = coverage(*case, trials).items()
        print(
            f"{name}:", ", ".join(f"{metric} {share:.1%}" for metric, share in shares), flush=True
        )

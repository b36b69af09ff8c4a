"""Insurance: claim frequency with exposure. Does boosting earn its place over a Poisson model?

    python examples/insurance.py
    python examples/insurance.py cars.csv --claims n_claims --exposure years --drop claim_cost
    python examples/insurance.py fund.csv --claims n_claims --policy policy --drop claim_cost

Under the one-standard-error rule, boosting wins a fold only if it is clearly better there. Without
a file, a portfolio is simulated.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import dnest


def simulate(n_policies=3000):
    rng = np.random.default_rng(0)
    age, power = rng.integers(18, 85, n_policies), rng.gamma(9, 10, n_policies)
    area = rng.choice(["city", "town", "country"], n_policies)
    exposure = rng.uniform(0.1, 1, n_policies)
    rate = np.exp(-1.5 - 0.02 * age + 0.012 * power + 0.6 * (area == "city"))
    claims = rng.poisson(rate * exposure)
    return pd.DataFrame(
        {"age": age, "power": power, "area": area, "exposure": exposure, "claims": claims}
    )


def complexity(params):
    """Any Poisson model is simpler than boosting; then a stronger penalty, or fewer rounds."""
    if "model__alpha" in params:
        return 0, -params["model__alpha"]
    return 1, params["model__max_iter"]


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("file", nargs="?", help="a table with a row for each policy and period")
parser.add_argument("--claims", default="claims")
parser.add_argument("--exposure", help="the time at risk; by default 1 in every row")
parser.add_argument("--policy", help="keep each policyholder's rows in one fold")
parser.add_argument("--year", help="train on earlier years only")
parser.add_argument("--drop", nargs="+", default=[], help="columns not known at pricing")
args = parser.parse_args()

if args.file:
    table = dnest.read_table(args.file)
else:
    table, args.exposure = simulate(), "exposure"
X = table.dropna(subset=args.claims).drop(columns=args.drop)
claims = X.pop(args.claims)
exposure = X.pop(args.exposure) if args.exposure else np.ones(len(X))
policy = X.pop(args.policy) if args.policy else None
year = X.pop(args.year) if args.year else None

poisson = PoissonRegressor(max_iter=1000)
boosting = HistGradientBoostingRegressor(loss="poisson", max_leaf_nodes=4, early_stopping=False)
cv = dnest.NestedCV(
    Pipeline([("encode", dnest.TableEncoder()), ("scale", StandardScaler()), ("model", poisson)]),
    [
        {"model": [poisson], "model__alpha": [0.03, 0.01, 0.003, 0.001]},
        {"model": [boosting], "model__max_iter": [10, 25, 50]},
    ],
    outer=5 if year is None else 2,  # two outer and two inner folds need five years or so
    inner=3 if year is None else 2,
    scoring="poisson_deviance",
    rule=dnest.OneSE(complexity),
)
# The rate, weighted by exposure, gives the same fit as the count with log(exposure) as an offset.
result = cv.run(X, claims / exposure, sample_weight=exposure, groups=policy, time=year)
print(result)

held_out = result.predictions
band = pd.qcut(held_out.y_pred.rank(method="first"), 5, labels=range(1, 6)).rename("band")
totals = held_out[["y_true", "y_pred"]].mul(held_out.weight, axis=0).groupby(band, observed=True)
print("\nHeld-out claims, by fifths of the predicted rate:")
print(totals.sum().set_axis(["actual", "expected"], axis=1).round())

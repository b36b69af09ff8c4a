"""A clinical model: calibrated risks, and a threshold that weighs a missed case against an alarm.

    python examples/clinical.py --report report.html
    python examples/clinical.py visits.csv --outcome status --case sick --patient id --by sex

The imputation, the penalty, the calibration and the threshold are all learned again in each outer
fold, and no patient is on both sides of a split. Without a file, a cohort is simulated.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import dnest


def simulate(n_patients=250, n_visits=2):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(n_patients), n_visits)
    age, severity = rng.normal(60, 12, n_patients), rng.normal(size=n_patients)
    ill = rng.random(n_patients) < expit(-2 + 0.05 * (age - 60) + 2 * severity)
    visits = pd.DataFrame(
        {
            "age": age.round(),
            "sex": rng.choice(["female", "male"], n_patients),
            "outcome": np.where(ill, "ill", "well"),
        }
    ).iloc[patient]
    marker = severity[patient] + rng.normal(0, 0.5, len(patient))
    marker[rng.random(len(patient)) < 0.1] = np.nan  # not measured at every visit
    return visits.assign(patient=patient, marker=marker).reset_index(drop=True)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("file", nargs="?", help="a table with a row for each patient or visit")
parser.add_argument("--outcome", default="outcome")
parser.add_argument("--case", default="ill", help="the outcome's value that must not be missed")
parser.add_argument("--patient", help="rows that share a value here stay in one fold")
parser.add_argument("--by", help="a column whose subgroups are scored apart")
parser.add_argument("--drop", nargs="+", default=[], help="columns not known at the decision")
parser.add_argument("--report", help="the .html file to write")
args = parser.parse_args()

if args.file:
    table = dnest.read_table(args.file, text=args.outcome)
else:
    table, args.patient, args.by = simulate(), "patient", args.by or "sex"
table = table.dropna(subset=args.outcome)
X = table.drop(columns=[args.outcome, *args.drop])
y = (table[args.outcome].astype(str) == args.case).astype(int)
patient = X.pop(args.patient) if args.patient else None
if not y.any():
    parser.error(f"no {args.outcome} is {args.case!r}; give --case")

cv = dnest.NestedCV(
    *dnest.preset("logistic", X, "classification"),
    scoring=["roc_auc", "brier", "recall", "precision"],  # the first selects
    calibration="sigmoid",
    threshold=dnest.Costs({1: {0: 5}, 0: {1: 1}}),  # a missed case costs five false alarms
)
result = cv.run(X, y, groups=patient)
print(result)

subgroups = result.rescore(["roc_auc", "recall"], by=table[args.by]) if args.by else None
if args.by:
    print("\n" + subgroups[[args.by, "metric", "n", "estimate", "low", "high"]].to_string())
print("\n" + result.methods())
if args.report:
    result.report(args.report, subgroups=subgroups)

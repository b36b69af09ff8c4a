"""Why screening belongs inside the folds: genes that are pure noise seem to predict a disease.

    python examples/noise.py
    python examples/noise.py colon.csv --target tissue

This is the experiment of Hastie, Tibshirani and Friedman, The Elements of Statistical Learning,
section 7.10.2. The labels are shuffled, those of your own file too, so there is nothing to find:
with two equal classes, every classifier is wrong half of the time.
"""

import argparse

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import dnest

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("file", nargs="?", help="a table with a row for each sample")
parser.add_argument("--target", default="tissue")
parser.add_argument("--drop", nargs="+", default=[], help="other columns that are not genes")
args = parser.parse_args()

rng = np.random.default_rng(0)
if args.file:
    table = dnest.read_table(args.file).dropna(subset=args.target)
    X, labels = table.drop(columns=[args.target, *args.drop]), table[args.target].to_numpy()
else:
    X, labels = rng.normal(size=(50, 5000)), np.repeat(["normal", "tumour"], 25)
y = rng.permutation(labels)

screen = SelectKBest(k=min(100, X.shape[1]))
grid = {"model__n_neighbors": [1, 3, 5]}

# Wrong: the screen has seen every label, and no later cross-validation can undo or detect that.
screened = screen.fit_transform(X, y)
outside = Pipeline([("model", KNeighborsClassifier())])
wrong = dnest.NestedCV(outside, grid, scoring="error").run(screened, y)

# Right: the screen is a step, so it is fitted on training rows alone.
inside = Pipeline([("screen", screen), ("model", KNeighborsClassifier())])
right = dnest.NestedCV(inside, grid, scoring="error").run(X, y)

for name, result in {"before the folds": wrong, "inside the folds": right}.items():
    low, high = result.interval
    print(f"Screened {name}: {result.estimate:.0%} error ({low:.0%} to {high:.0%})")
print(f"Always guessing one class: {right.baseline.estimate['error']:.0%} error")

"""Gene expression: does a short list of genes tell the tissues apart, and is the list stable?

    python examples/gene_expression.py
    python examples/gene_expression.py leukemia.csv --target class --drop sample --permutations 999

The screen is a step of the pipeline, so each training set chooses its own genes. Without a file,
an experiment is simulated in which only the first ten genes differ.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import dnest


def simulate(n_samples=60, n_genes=500):
    rng = np.random.default_rng(0)
    tissue = np.resize(["normal", "tumour"], n_samples)
    levels = rng.normal(8, 1, (n_samples, n_genes))
    levels[tissue == "tumour", :10] += 1.2
    return pd.DataFrame(levels).add_prefix("gene").assign(tissue=tissue)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("file", nargs="?", help="a table with a row for each sample")
parser.add_argument("--target", default="tissue")
parser.add_argument("--drop", nargs="+", default=[], help="other columns that are not genes")
parser.add_argument("--permutations", type=int, default=19, help="p is at least 1 / (this + 1)")
args = parser.parse_args()

table = dnest.read_table(args.file) if args.file else simulate()
table = table.dropna(subset=args.target)
X, y = table.drop(columns=[args.target, *args.drop]), table[args.target]

pipeline = Pipeline(
    [("screen", SelectKBest(f_classif)), ("scale", StandardScaler()), ("model", RidgeClassifier())]
)
grid = {"screen__k": [10, 50], "model__alpha": [100, 10, 1]}
cv = dnest.NestedCV(pipeline, grid, inner=3, scoring="balanced_accuracy")

# Each permutation of the labels is split, screened, tuned and fitted anew.
result = dnest.permutation_test(cv, X, y, n_permutations=args.permutations).result
print(result)

print("\nThe share of outer folds that kept each gene:")
print(result.features.nlargest(10, "selected").to_string(index=False))

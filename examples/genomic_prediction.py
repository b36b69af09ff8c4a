"""Genomic prediction: how well do markers predict a trait in families that were not trained on?

    python examples/genomic_prediction.py
    python examples/genomic_prediction.py mice.csv --trait bmi --first-marker rs1 --family family
    python examples/genomic_prediction.py set.bed --phenotypes traits.txt --first-marker rs1

Ridge (which is GBLUP), the lasso and an RBF kernel compete inside each outer fold, so the estimate
pays for the choice between them. Without a file, families are simulated.
"""

import argparse

import numpy as np
import pandas as pd

import dnest


def simulate(n_families=20, n_children=8, n_markers=300):
    rng = np.random.default_rng(0)
    family = np.repeat(np.arange(n_families), n_children)
    parents = rng.binomial(2, rng.uniform(0.1, 0.5, n_markers), (2, n_families, n_markers))
    markers = rng.binomial(1, parents[:, family] / 2).sum(axis=0)  # an allele from each parent
    genetic = markers[:, :10] @ rng.normal(size=10)
    shared = rng.normal(size=n_families)[family]  # a family's environment
    trait = 1.5 * genetic / genetic.std() + shared + rng.normal(0, 0.5, len(family))
    return pd.DataFrame({"family": family, "trait": trait}).join(
        pd.DataFrame(markers).add_prefix("snp")
    )


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("file", nargs="?", help="a table with a row for each individual, or PLINK .bed")
parser.add_argument("--phenotypes", help="the table of traits that goes with a PLINK set")
parser.add_argument("--trait", default="trait")
parser.add_argument(
    "--first-marker", default="snp0", help="markers run from this column to the last"
)
parser.add_argument("--family", help="rows that share a value here stay in one fold")
args = parser.parse_args()

if args.file:
    table = dnest.read_table(args.file, phenotypes=args.phenotypes)
else:
    table, args.family = simulate(), "family"
table = table.dropna(subset=args.trait)
X, y = table.loc[:, args.first_marker :], table[args.trait]
if args.trait in X:
    parser.error("the trait must come before --first-marker, or it would be taken for a marker")

# The preset imputes and scales inside the folds, and finds its penalties from the training rows.
pipeline, grid = dnest.preset(["ridge", "lasso", "svm"], X, "regression")
cv = dnest.NestedCV(pipeline, grid, scoring=["mse", "pearson_r"])
result = cv.run(X, y, groups=table[args.family] if args.family else None)
print(result)

if args.family:
    # Another question, and an easier one: a new sibling of individuals that were trained on.
    within = cv.run(X, y)
    print(f"\nCorrelation in new families:   {result.metrics.estimate['pearson_r']:.2f}")
    print(f"Correlation in known families: {within.metrics.estimate['pearson_r']:.2f}")

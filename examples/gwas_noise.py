"""Why the GWAS belongs inside the folds: a polygenic score seems to predict a trait of pure noise.

    python examples/gwas_noise.py
    python examples/gwas_noise.py 'chr*.bed'

The trait is drawn at random, for your own genotypes too, so no score can have an R² above 0.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline

import dnest

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("beds", nargs="*", help="one PLINK set, or one for each chromosome")
beds = parser.parse_args().beds

rng = np.random.default_rng(0)


def simulate(bed, n_people=500, n_markers=4000):
    """A PLINK set of unlinked markers, 10 kb apart."""
    counts = rng.binomial(2, rng.uniform(0.1, 0.5, (n_markers, 1)), (n_markers, n_people))
    packed = np.array([3, 2, 0])[counts].reshape(-1, 4) @ [1, 4, 16, 64]
    bed.write_bytes(b"\x6c\x1b\x01" + packed.astype("uint8").tobytes())
    markers = (f"1 rs{j} 0 {10_000 * j} A G\n" for j in range(1, n_markers + 1))
    bed.with_suffix(".bim").write_text("".join(markers))
    bed.with_suffix(".fam").write_text("".join(f"0 id{i} 0 0 0 -9\n" for i in range(n_people)))
    return bed


with tempfile.TemporaryDirectory() as folder:
    genotypes = dnest.Genotypes(beds or simulate(Path(folder) / "noise.bed"))
    y = rng.normal(size=len(genotypes))

    # Wrong: the GWAS and the clumps have seen everyone. Only the threshold is left to the folds.
    leads = dnest.Clumping(p_value=0.05).fit(genotypes, y).gwas_.query("lead")
    counts = genotypes.counts(leads.index)
    counts = np.where(np.isnan(counts), 2 * leads["frequency"], counts)
    weights = [leads["effect"] * (leads["p_value"] <= p) for p in (0.001, 0.01, 0.05)]
    scores = counts @ np.column_stack(weights)
    choices = [make_column_transformer(("passthrough", [column])) for column in range(3)]
    outside = Pipeline([("threshold", choices[0]), ("model", LinearRegression())])
    wrong = dnest.NestedCV(outside, {"threshold": choices}, scoring="r2").run(scores, y)

    # Right: each training set gets a GWAS of its own.
    inside = dnest.preset("clumping", genotypes, "regression")
    right = dnest.NestedCV(*inside, scoring="r2").run(genotypes, y)

for name, result in (("before the folds", wrong), ("inside the folds", right)):
    low, high = result.interval
    print(f"GWAS {name}: R² {result.estimate:.2f} ({low:.2f} to {high:.2f})")

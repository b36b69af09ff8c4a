"""The command `dnest run --model clumping` on a simulated cohort, in 5 x 5 folds.

    python tests/benchmarks/polygenic_clumping.py FOLDER --people 3000 --markers 30000
    python tests/benchmarks/polygenic_clumping.py FOLDER --people 50000 --markers 500000 --kill 120

The first compares CPU seconds and R² with a loop round plink2 and plink1.9 in the same folds. The
loop tries one clumping with ten thresholds and fits no final model; dnest tries its whole grid and
does. With --alone, only dnest runs. With --kill, it runs alone, is killed after so many seconds,
and resumes. Memory is that of all its processes, without the mapped files.

The cohort is written into FOLDER unless it is there. Cases and controls are compared by AUC.
"""

import subprocess
import time

import numpy as np
import pandas as pd
from polygenic_runs import COVARIATES, METRICS, TASKS, cpu_of_children, measure_dnest, options
from sklearn.linear_model import LinearRegression, Ridge
from threadpoolctl import threadpool_limits

import dnest

THRESHOLDS = [5e-8, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.1, 0.2, 0.5]


def plink_scores(folder, work, people, target, train):
    """Everyone's score under each threshold, from the GWAS and clumps of these rows."""

    def call(program, *arguments):
        given = ["--bfile", folder / "cohort", "--threads", 1, "--memory", 2000, *arguments]
        command = [program, *map(str, given), "--out", work / "x"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    for old in work.glob("x.*"):
        old.unlink()
    people.iloc[train][["FID", "IID"]].to_csv(work / "keep", sep="\t", index=False, header=False)
    call(
        "plink2",
        *("--keep", work / "keep", "--maf", 0.01, "--geno", 0.1, "--freq"),
        *("--pheno", folder / "pheno.txt", "--pheno-name", target, "--covar", folder / "covar.txt"),
        *("--covar-variance-standardize", "--glm", "hide-covar", "cols=beta,p"),
    )
    (gwas,) = work.glob("x.*.glm.*")
    call(
        "plink1.9",
        *("--keep", work / "keep", "--allow-no-sex", "--clump", gwas, "--clump-snp-field", "#ID"),
        *("--clump-p1", 0.5, "--clump-p2", 0.5, "--clump-r2", 0.1, "--clump-kb", 250),
    )
    leads = pd.read_csv(work / "x.clumped", sep=r"\s+", usecols=["SNP"])["SNP"]
    tests = pd.read_csv(gwas, sep="\t", index_col="#ID").loc[leads]
    weights = {f"p{i}": tests["BETA"] * (tests["P"] <= p) for i, p in enumerate(THRESHOLDS)}
    tests[["A1"]].assign(**weights).to_csv(work / "weights", sep="\t")
    call(
        "plink2",
        *("--read-freq", work / "x.afreq", "--score", work / "weights", "header-read", "center"),
        *("cols=scoresums", "--score-col-nums", f"3-{2 + len(THRESHOLDS)}"),
    )
    return pd.read_csv(work / "x.sscore", sep="\t").iloc[:, -len(THRESHOLDS) :].to_numpy()


def plink_loop(folder, work, people, target, design):
    """The threshold and the score's slope come from the inner folds' held-out scores."""
    y, covariates = people[target].to_numpy(float), people[COVARIATES].to_numpy()
    predictions = np.empty(len(y))
    for branch in design.branches:
        train, test = branch.train.positions, branch.test.positions
        held_out = np.empty((len(y), len(THRESHOLDS)))
        for split in branch.inner:
            scores = plink_scores(folder, work, people, target, split.train.positions)
            held_out[split.test.positions] = scores[split.test.positions]
        tables = [np.column_stack([covariates, score])[train] for score in held_out.T]
        models = [LinearRegression().fit(table, y[train]) for table in tables]
        best = np.argmax([m.score(t, y[train]) for m, t in zip(models, tables, strict=True)])
        score = plink_scores(folder, work, people, target, train)[:, best]
        predictions[test] = models[best].predict(np.column_stack([covariates, score])[test])
    return predictions


def main():
    given = options(__doc__).parse_args()
    people, work, own = measure_dnest("clumping", given)
    if given.alone or given.kill:
        return
    folder, target = given.folder, given.target
    y, (name, metric) = people[target].to_numpy(), METRICS[target]
    if target == "status":
        cv = dnest.NestedCV(*dnest.preset("logistic", people[COVARIATES], TASKS[target]))
    else:
        cv = dnest.NestedCV(Ridge(), {"alpha": [1, 2]})
    design = cv.plan(people[COVARIATES], y)._study.design
    for k, branch in enumerate(design.branches):
        assert (people["fold"].to_numpy()[branch.test.positions] == k).all()
    before = cpu_of_children() + time.process_time()
    with threadpool_limits(1):
        predictions = plink_loop(folder, work, people, target, design)
    cpu = cpu_of_children() + time.process_time() - before
    print(f"PLINK loop: {cpu:.1f} CPU s, {name} {metric(y, predictions):.4f}; {cpu / own:.1f}x")


if __name__ == "__main__":
    main()
